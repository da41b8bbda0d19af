package explain

import (
	"os"
	"testing"

	"gosandbox/test/rig"
)

func TestPathFindsWhatItWouldOutside(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Outside+"/bin/uname", "#!/bin/sh\necho mine\n")
		b.Write(b.Outside+"/bin/unique", "#!/bin/sh\necho unique\n")
		b.Mkdir("venv/bin")
		// A link in the project may be planted, so it opens only a compiled program of its name.
		b.Sh(`mkdir -p $O/other/bin && cp /bin/echo $O/other/bin/id3 && ln -s $O/other/bin/id3 venv/bin/id`).Want(0, "")
		b.Must(os.Symlink(b.Write(b.Outside+"/other/bin/tty", "#!/bin/sh\n"), b.Path("venv/bin/tty")))
		b.Must(os.Symlink(b.Write(b.Outside+"/private", "#!/bin/sh\n"), b.Path("venv/bin/who")))
		const run = `PATH=$O/bin:$PWD/venv/bin:$PATH gosandbox run `
		b.Sh(run+`sh -c 'uname; env uname; id linked'`).Want(0, "mine\nmine\nlinked\n")
		b.Sh(run+`sh -c unique`).Want(126, "", "Permission denied")
		b.Sh(run+`cat $O/other/bin/tty`).Want(1, "", "Permission denied")
		b.Sh(run+`cat $O/private`).Want(1, "", "Permission denied")
		b.Sh(run+`--deny $O/bin cat $O/bin/uname`).Want(1, "", "Permission denied")
	})
}

func TestShimSaysWhatItLacks(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		root := b.Home + "/.pyenv"
		b.Write(root+"/shims/uname", "#!/bin/sh\nexec "+root+"/libexec/pyenv\n")
		b.Write(root+"/libexec/pyenv", "#!/bin/sh\nexec "+root+"/versions/3/bin/uname\n")
		b.Write(root+"/versions/3/bin/uname", "#!/bin/sh\necho managed\n")
		b.Write("script", "#!/usr/bin/env uname\n")
		const run = `PATH=~/.pyenv/shims:$PATH gosandbox run `
		b.Sh(run+`uname`).Want(126, "", "version manager's shim", "add -p python, or --ro "+root)
		b.Sh(run+`./script`).Want(126, "", "version manager's shim")
		b.Sh(run+`--explain sh -c uname`).Want(126, "", "add: --ro "+root+"\n")
		b.Sh(run+`--ro ~/.pyenv uname`).Want(0, "managed\n")

		b.Write(b.Home+"/.rustup/settings.toml", "default\n")
		b.Write(b.Home+"/bin/rustup", "#!/bin/sh\ncat ${RUSTUP_HOME:-~/.rustup}/settings.toml\n")
		b.Must(os.Symlink("rustup", b.Home+"/bin/cargo"))
		flags := "--ro " + b.Home + "/.rustup -e RUSTUP_HOME=" + b.Home + "/.rustup"
		b.Sh(`gosandbox run ~/bin/cargo`).Want(126, "", "add -p rust, or "+flags)
		b.Sh(`gosandbox run `+flags+` ~/bin/cargo`).Want(0, "default\n")
		b.Sh(`gosandbox run --ro ~/.rustup ~/bin/cargo`).Want(126, "", "add -p rust, or "+flags)
		b.Sh(`gosandbox run --ro ~/.rustup --inherit-env ~/bin/cargo`).Want(126, "", "add -p rust, or "+flags)
		b.Sh(`gosandbox run --ro ~/.rustup --inherit-env --exec ~/bin/cargo`).Want(0, "default\n")
		b.Sh(`gosandbox run --ro ~/.rustup -e HOME ~/bin/cargo`).Want(0, "default\n")
		b.Write("kept/.rustup/settings.toml", "own\n")
		b.Sh(`gosandbox run --home kept ~/bin/cargo`).Want(0, "own\n")
		b.Sh(`gosandbox learn -o p.toml ~/bin/cargo 2>/dev/null && gosandbox run -p p.toml ~/bin/cargo`).Want(0, "default\ndefault\n")
	})
}

func TestLoaderAndInterpreterAreNamed(t *testing.T) {
	rig.Need(t, "cc")
	rig.Each(t, func(b *rig.Box) {
		b.Write("gone", "#!/absent/sh\n")
		b.Sh(`gosandbox run ./gone`).Want(126, "", "its interpreter /absent/sh")
		b.Write("main.c", "int main(void) { return 0; }\n")
		b.Sh(`cp $(ldd /bin/sh | grep -o '/.*/ld-[^ ]*') $O/loader && cc -o main main.c -Wl,--dynamic-linker=$O/loader`).Want(0, "")
		b.Sh(`gosandbox run ./main`).Want(126, "", "its loader "+b.Outside+"/loader is not granted")
		b.Sh(`gosandbox run --explain sh -c ./main`).Want(126, "", "execute "+b.Outside+"/loader (sh, once)")
		b.Sh(`gosandbox learn -o p.toml ./main 2>/dev/null && gosandbox run -p p.toml ./main`).Want(0, "")
	})
}
