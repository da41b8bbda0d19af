package files

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"gosandbox/test/rig"
)

const carved = "--deny .env --deny keys --ro .git/hooks --ro .git/config"

// project makes what carved names, and checks at the end that it is unchanged.
func project(b *rig.Box) {
	files := []string{".env", "keys/k", ".git/hooks/pre-commit", ".git/config"}
	for _, name := range files {
		b.Write(name, "kept")
	}
	b.Cleanup(func() {
		for _, name := range files {
			if wantMode(b, name, 0o644); b.Read(name) != "kept" {
				b.Errorf("%s was changed", name)
			}
		}
	})
}

func TestCarveOutsHold(t *testing.T) {
	rig.Need(t, "perl")
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		project(b)
		sh(b, carved, "echo new >.env2 && echo >.git/index && chmod 600 .git/index && cat .env2 .git/config").Want(0, "new\nkept")
		hidden := map[bool]string{true: missing, false: denied}[b.UID == 0] // root may enter the empty mask
		for script, want := range map[string]string{
			"cat .env":                              denied,
			"tee .env":                              denied,
			"cat keys/k":                            hidden,
			"chmod 755 keys":                        denied,
			"tee .git/config":                       readOnly,
			"touch .git/hooks/new":                  readOnly,
			"rm -f .git/hooks/pre-commit":           readOnly,
			"rm -f .env":                            busy,
			"rmdir keys":                            busy,
			"mv .env e":                             busy,
			"touch e; mv -f e .git/config":          busy,
			"mv .git/hooks h":                       busy,
			"mv .git g":                             busy,
			"ln .git/config c":                      crossing,
			"chmod 666 .git/config":                 denied,
			"chmod 666 .env":                        denied,
			"ln -sf .env l; cat l":                  denied,
			"ln -sf $PWD/.git g2; chmod 0 g2/conf*": denied,
			"cat /proc/self/cwd/.env":               denied,
			"cat /../..$PWD/.env":                   denied,
			"chmod 0 /../..$PWD/.git/config":        denied,
			"chmod 0 /proc/self/cwd/.git/config":    denied,
			"chmod 0 /proc/self/fd/3 3<.git/config": denied,
			"cat /proc/self/root$PWD/.env":          denied,
			"cat /proc/$PPID/root$PWD/.env":         denied,
			"chmod 0 /proc/$PPID/cwd/.git/config":   denied,
			"gosandbox run cat .env":                denied,
		} {
			sh(b, carved, script).Want(1, "", want)
		}
		sh(b, carved, "exec 3<.git/config; tee /proc/self/fd/3").Want(1, "", readOnly)
		sh(b, carved, perl("truncate(q(.git/config), 0)")+" | grep -cE \""+readOnly+"|"+denied+"\"").Want(0, "1\n")
	})
}

func TestCannotUnmount(t *testing.T) {
	rig.Need(t, "umount")
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		project(b)
		sh(b, carved, "umount -l .env || cat .env").Want(1, "", "umount: ", ".env: "+denied)
		sh(b, carved, "unshare -Um true").Want(1, "", "Operation not permitted")
	})
}

func TestInheritedDescriptors(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		project(b)
		b.Write("plain", "plain")
		run := "gosandbox run " + carved
		for _, rest := range []string{" --pass-fd 3 true 3<.", " --pass-fd 3 true 3<$O", " true <.git/config", " true >>.env"} {
			b.Sh(run+rest).Want(refused, "", "leads around them")
		}
		b.Sh(run+" cat /proc/self/fd/3/.env 3<.").Want(1, "", missing)
		b.Sh(run+" cat <plain").Want(0, "plain")
	})
}

func TestNestedCarveOuts(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		for _, name := range []string{"a/f", "a/b/f", "a/b/c/d/f", "a/b/c/d/e/f", "a/b/c/d/e/one", "a/b/c/d/e/x/y/f", "a-b/f"} {
			b.Write(name, name+" ")
		}
		flags := "--ro a --rw a/b --deny a/b/c/d/e --ro a/b/c/d/e/one --rw a/b/c/d/e/x/y --ro a-b"
		sh(b, flags, "cd a/b; touch f c/d/f c/d/e/x/y/new && chmod 600 c/d/e/x/y/f && cat ../f c/d/e/one").Want(0, "a/f a/b/c/d/e/one ")
		wantMode(b, "a/b/c/d/e/x/y/new", 0o644)
		for script, want := range map[string]string{
			"tee a/f": readOnly, "tee a-b/f": readOnly, "tee a/b/c/d/e/one": readOnly, "mkdir a/b/c/d/e/x/z": readOnly,
			"cat a/b/c/d/e/f": missing, "mv a/b/c a/b/z": busy, "mv a/b/c/d a/b/z": busy,
		} {
			sh(b, flags, script).Want(1, "", want)
		}
		sh(b, "--rw . -C a/b --ro a/b/f", "mv ../b ../moved").Want(1, "", busy)
		sh(b, "--rw . --deny a -C a/b", "cat f ../f").Want(1, "a/b/f ", missing)
	})
}

func TestReadOnlyCarveOutClosesDevices(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		if b.UID != 0 {
			b.Skip("only root can make a device")
		}
		b.Sh("mkdir d; mknod d/null c 1 3").Want(0, "")
		if b.Sh("echo >d/null").Status != 0 {
			b.Skip("the fixtures are on a nodev file system")
		}
		sh(b, "", "tee d/null").Want(0, "")
		sh(b, "--ro d", "tee d/null").Want(1, "", denied)
	})
}

func TestTmpfs(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		b.Write("build/old", "old")
		sh(b, "--tmpfs build", "ls -A build; echo new >build/new; chmod 700 build/new; mv build/new build/n; cat build/n").Want(0, "new\n")
		sh(b, "--tmpfs build", "mv build b").Want(1, "", busy)
		b.Sh("ls -A build").Want(0, "old\n")

		// The fixtures, and so the working and the private directories, lie in /tmp.
		sh(b, "--tmpfs /tmp", "ls ..; echo a >../scratch && echo b >$TMPDIR/t && echo c >~/h && chmod 600 ../scratch $TMPDIR/t && cat ../scratch $TMPDIR/t ~/h >out").
			Want(0, "tmp\nwork\n")
		b.Sh("cat out; ls -A .. $TMPDIR").Want(0, "a\nb\nc\n..:\nhome\noutside\ntmp\nwork\n\n"+b.Tmp+":\n")
		b.Write(b.Outside+"/f", "f")
		sh(b, "--tmpfs /tmp --ro $O -e O", "cat $O/f; tee $O/f").Want(1, "f", readOnly)

		name := "/dev/shm/" + filepath.Base(filepath.Dir(b.Dir))
		sh(b, "--tmpfs /dev/shm", "ls -A /dev/shm; echo a >"+name+"; cat 0<>"+name).Want(0, "a\n")
		if _, err := os.Stat(name); err == nil {
			b.Errorf("%s reached the host", name)
		}
	})
}

func TestTmpfsKeepsMetadata(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		b.Sh("gosandbox run --tmpfs /tmp chmod 666 /dev/stdout >$O/log").Want(1, "", denied)
		wantMode(b, b.Outside+"/log", 0o644)
	})
}

func TestOtherGuaranteesHoldInAView(t *testing.T) {
	rig.Need(t, "perl", "setsid")
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		project(b)
		b.Write(b.Outside+"/f", "f")
		b.ServeUnix(b.Path("sock"))
		port := b.ServeTCP()
		dial := `bash -c ": </dev/tcp/127.0.0.1/` + port + `"`
		connect := perl("socket(S, 1, 1, 0) && connect(S, pack(q(Sa*), 1, q(sock)))")

		flags := carved + " -e O"
		sh(b, flags, "cat $O/f").Want(1, "", denied)
		sh(b, flags, "chmod 600 $O/f").Want(1, "", denied)
		sh(b, flags, "touch s; chmod u+s s").Want(1, "", "Operation not permitted")
		sh(b, flags, dial).Want(1, "", "connect: "+denied)
		sh(b, flags+" --allow 127.0.0.1:"+port, dial).Want(0, "")
		sh(b, flags, connect).Want(0, denied)
		sh(b, flags+" --unix sock", connect).Want(0, "ok")
		sh(b, flags, "kill -0 $$ && kill -0 $PPID").Want(1, "", "Operation not permitted")
		sh(b, flags, "cat /proc/$PPID/environ").Want(1, "", denied)
		sh(b, flags+" --timeout 50ms", "sleep 99").Want(124, "", "timeout")
		const identity = "id -u; grep -E \"^(Cap(Eff|Prm|Amb)|NoNewPrivs)\" /proc/self/status"
		sh(b, flags, identity).Want(0, sh(b, "", identity).Stdout)
		var pid int
		_, err := fmt.Sscan(sh(b, flags, "setsid sleep 99 & echo $!").Stdout, &pid)
		if b.Must(err); rig.Running(pid) {
			b.Errorf("%d outlived the run", pid)
		}
		sh(b, flags, "stat -c %u /etc/passwd").Want(0, map[bool]string{true: "0\n", false: "65534\n"}[b.UID == 0])
	})
}

func TestNamespaceOnlyWhenNeeded(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		project(b)
		const which = "readlink /proc/self/ns/mnt"
		host := b.Sh(which).Stdout
		sh(b, "--ro . --deny .env --rw keys", which).Want(0, host)
		if inside := sh(b, carved, which); inside.Status != 0 || inside.Stdout == host {
			b.Errorf("a carve-out ran in %q: %s", inside.Stdout, inside.Stderr)
		}
		b.Sh(`grep -c "$PWD" /proc/self/mountinfo`).Want(1, "0\n")
	})
}

func TestRefusedWithoutNamespaces(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		project(b)
		run := rig.NoNamespaces + "gosandbox run "
		b.Sh(run+"--deny .env cat .env").Want(refused, "", "--deny "+b.Dir+"/.env needs a mount namespace", "this host forbids that: ", "sysctl -w", "--ro . --rw build", "--waive carve-outs")
		b.Sh(run+"--tmpfs keys --waive carve-outs true").Want(refused, "", "--tmpfs "+b.Dir+"/keys needs a mount namespace")
		b.Sh(run+"--deny .env --waive carve-outs cat .env").Want(0, "kept")
		b.Sh(run+"--ro $O --deny $O --waive carve-outs ls $O").Want(2, "", denied)
		b.Sh("gosandbox run gosandbox run --deny .env cat .env").Want(refused, "", "inside a sandbox")
	})
}

func TestExecWithCarveOuts(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		project(b)
		r := sh(b, "--exec "+carved, "cat .git/config; mv .git g; cat .env")
		if b.UID == 0 {
			r.Want(1, "kept", busy, denied)
		} else {
			r.Want(refused, "", "leave out --exec")
		}
	})
}

func TestManyCarveOutsWithFewDescriptors(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		count, flags := map[bool]int{true: 30, false: 400}[testing.Short()], ""
		for i := range count {
			b.Write(fmt.Sprintf("p%d/secret", i), "s")
			b.Mkdir(fmt.Sprintf("p%d/ro", i))
			flags += fmt.Sprintf(" --deny p%d/secret --ro p%[1]d/ro", i)
		}
		r := b.Sh("ulimit -n 48; gosandbox run" + flags + " sh -c 'cat p*/secret 2>&1 | grep -c denied; for d in p*/ro; do true >$d/f; done 2>&1 | grep -c Read-only; touch p7/f && mv p7 q'")
		r.Want(1, fmt.Sprintf("%d\n%[1]d\n", count), busy)
	})
}

func TestClosedDirectoryDoesNotSkipACarveOut(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		b.Write("conf/key", "kept")
		sh(b, "--deny-try conf/key", "chmod 0 conf").Want(0, "")
		for _, flags := range []string{"--deny-try conf/key", "--ro-try conf/key", "--deny-try conf/x/../key"} {
			if b.UID != 0 { // no mode stops root
				sh(b, flags, "chmod 755 conf; echo >conf/key").Want(refused, "", "mend its mode")
			}
		}
		b.Sh("chmod 755 conf; cat conf/key").Want(0, "kept")
		sh(b, "--deny conf", "gosandbox run --deny-try conf/key echo ran").Want(0, "ran\n")
	})
}
