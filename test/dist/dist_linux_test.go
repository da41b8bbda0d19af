//go:build dist

package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

// sh runs a script with the caller's Go and its caches, and returns its output.
func sh(t *testing.T, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return string(out)
}

func clone(t *testing.T, umask string) string {
	t.Helper()
	rig.Need(t, "git", "make")
	dir := t.TempDir()
	sh(t, "../..", "umask "+umask+`; git clone -q "file://$PWD" `+dir)
	return dir
}

// public is a directory that every user can enter.
func public(t *testing.T) string { return rig.New(t, os.Geteuid()).Outside }

// confines checks an installed binary, far from any checkout.
func confines(t *testing.T, binary string) {
	t.Run("confines", func(t *testing.T) {
		rig.Each(t, func(b *rig.Box) {
			secret := b.Write(b.Outside+"/secret", "secret\n")
			b.Sh(binary+` run -- sh -c 'echo made >file; cat file $0' `+secret).Want(1, "made\n", "secret: Permission denied")
			b.Sh(binary+" run -p git --ro $O -- cat $O/secret").Want(0, "secret\n")
		})
	})
}

// complete checks all that is installed under a prefix.
func complete(t *testing.T, prefix, version string) {
	t.Helper()
	confines(t, prefix+"/bin/gosandbox")
	if got := sh(t, prefix, "bin/gosandbox --version"); got != "gosandbox "+version+"\n" {
		t.Errorf("--version printed %q, want %s", got, version)
	}
	sh(t, prefix, `
		for page in gosandbox gosandbox-profile; do man -M share/man $page | grep "^ *$page - "; done
		bin/gosandbox completion bash | cmp - share/bash-completion/completions/gosandbox
		bin/gosandbox completion zsh | cmp - share/zsh/*/_gosandbox
		bin/gosandbox completion fish | cmp - share/fish/vendor_completions.d/gosandbox.fish`)
	if odd := sh(t, prefix, "find . ! -perm 644 ! -perm 755"); odd != "" {
		t.Errorf("these have odd modes:\n%s", odd)
	}
}

func versionOf(t *testing.T, checkout string) string {
	return strings.TrimSpace(sh(t, checkout, "sed -n 's/^VERSION := //p' Makefile"))
}

func TestMakeInstall(t *testing.T) {
	rig.Need(t, "man")
	checkout, stage := clone(t, "022"), public(t)
	where := " DESTDIR=" + stage + " PREFIX=/opt/tools"
	t.Run("install", func(t *testing.T) {
		sh(t, checkout, "umask 077; make install"+where)
		complete(t, stage+"/opt/tools", versionOf(t, checkout))
	})
	if left := sh(t, checkout, "make -s uninstall clean"+where+"; find "+stage+" ! -type d; git status --short --ignored"); left != "" {
		t.Errorf("uninstall and clean left:\n%s", left)
	}
}

func TestGoInstall(t *testing.T) {
	bin := public(t)
	sh(t, clone(t, "022"), "GOBIN="+bin+" GOFLAGS=-buildvcs=auto go install ./cmd/gosandbox")
	sh(t, bin, "./gosandbox --version | grep '^gosandbox [0-9]'")
	confines(t, bin+"/gosandbox")
}

func TestDist(t *testing.T) {
	rig.Need(t, "man", "dpkg", "rpm2cpio", "cpio", "file")
	first, second := clone(t, "022"), clone(t, "077")
	dist, version := filepath.Join(first, "dist"), versionOf(t, first)
	sh(t, first, "make dist")
	sh(t, second, "umask 077; TZ=Asia/Tokyo make dist")
	sh(t, dist, "sha256sum -c SHA256SUMS; diff SHA256SUMS "+second+"/dist")

	for platform, kind := range map[string]string{
		"linux-amd64": "ELF.*x86-64.*statically linked", "linux-arm64": "ELF.*aarch64.*statically linked",
		"darwin-amd64": "Mach-O.*x86_64", "darwin-arm64": "Mach-O.*arm64",
	} {
		name, dir := "gosandbox-"+version+"-"+platform, public(t)
		t.Run(platform, func(t *testing.T) {
			sh(t, dir, "tar -xpf "+dist+"/"+name+".tar.gz; file "+name+"/bin/gosandbox | grep '"+kind+"'")
			if platform == "linux-"+runtime.GOARCH {
				complete(t, dir+"/"+name, version)
			}
		})
	}
	t.Run("deb", func(t *testing.T) {
		dir := public(t)
		sh(t, dir, "dpkg -x "+dist+"/gosandbox_"+version+"_"+runtime.GOARCH+".deb .")
		complete(t, dir+"/usr", version)
	})
	t.Run("rpm", func(t *testing.T) {
		dir := public(t)
		sh(t, dir, "umask 022; rpm2cpio "+dist+"/gosandbox-"+version+"-1.$(uname -m).rpm >payload; cpio -id --no-absolute-filenames <payload")
		complete(t, dir+"/usr", version)
	})
}
