// Package files tests grants, carve-outs and private directories from outside.
package files

import (
	"os"
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	denied   = "Permission denied"
	readOnly = "Read-only file system"
	busy     = "Device or resource busy"
	crossing = "Invalid cross-device link"
	missing  = "No such file or directory"
	refused  = 125
)

// sh runs a script under gosandbox run with flags. It holds no single quote.
func sh(b *rig.Box, flags, script string) rig.Result {
	b.Helper()
	return b.Sh("gosandbox run " + flags + " -- sh -c '" + script + "'")
}

// perl makes one call and prints its error, or ok.
func perl(call string) string { return `perl -e "print((` + call + `) ? q(ok) : \$!)"` }

func wantMode(b *rig.Box, name string, mode os.FileMode) {
	b.Helper()
	info, err := os.Stat(b.Path(name))
	b.Must(err)
	if info.Mode().Perm() != mode {
		b.Errorf("%s has mode %v, want %v", name, info.Mode(), mode)
	}
}

func TestLinkAndRenameWithinAGrant(t *testing.T) {
	rig.Need(t, "perl")
	rig.Each(t, func(b *rig.Box) {
		b.Mkdir("b")
		b.Mkdir("a/hooks")
		for _, flags := range []string{"", "-- gosandbox run", "--ro a/hooks"} {
			if flags == "--ro a/hooks" {
				b.NeedNamespaces()
			}
			b.Write("a/f", "x")
			sh(b, flags, perl("link(q(a/f), q(b/l)) && rename(q(a/f), q(b/f)) && unlink(q(b/l), q(b/f))")).Want(0, "ok")
		}
	})
}

func TestSingleFiles(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Outside+"/a", "a\n")
		b.Write(b.Outside+"/b", "b\n")
		sh(b, "--ro $O/a -e O", "cat $O/a $O/b").Want(1, "a\n", "/b: "+denied)
		b.Sh("gosandbox run --rw /dev/stdout -- sh -c 'echo x >/dev/stdout' | cat").Want(0, "x\n")
		b.Sh("gosandbox run --rw $O/a -- sed -i s/a/b/ $O/a").Want(4, "", denied)
		sh(b, "--rw $O/a -e O", "echo more >>$O/a; cat $O/a").Want(0, "a\nmore\n")
	})
}

func TestMissingPaths(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		for _, flag := range []string{"--rw", "--ro", "--deny", "--tmpfs"} {
			sh(b, flag+" absent", "echo ran").Want(refused, "", "absent", "no such file")
		}
		sh(b, "--ro-try $O/absent --rw-try $O/absent -e O", "mkdir $O/absent").Want(1, "", denied)
		sh(b, "--deny-try absent", "ls -A").Want(0, "")
		b.Sh("ls -A").Want(0, "")
	})
}

func TestReadOnlyGrant(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Outside+"/a", "a")
		b.Write("a", "a")
		sh(b, "--ro $O -e O", "touch $O/a").Want(1, "", denied)
		sh(b, "--ro $O -e O", "touch $O/new").Want(1, "", denied)
		sh(b, "--ro $O -e O", "chmod 600 $O/a").Want(1, "", denied)
		sh(b, "--ro .", "cat a; rm -f a").Want(1, "a", denied)
		sh(b, "--ro $O", "touch a && chmod 600 a").Want(0, "")
		wantMode(b, b.Outside+"/a", 0o644)
		wantMode(b, "a", 0o600)
	})
}

func TestInterpreterThatIsNotGranted(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		interpreter := b.Write(b.Outside+"/script", "#!/bin/sh\necho ran\n")
		b.Write("script", "#!"+interpreter+"\n")
		b.Sh("gosandbox run ./script").Want(126, "", "its interpreter "+interpreter+" is not granted")
		b.Sh("gosandbox run --ro $O ./script").Want(0, "ran\n")
	})
}

func TestDenyInsideReadOnlyNeedsNoNamespace(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		b.Write(b.Outside+"/d/secret", "s")
		b.Write(b.Outside+"/d/open", "o")
		b.Write(b.Outside+"/keys/k", "k")
		b.Sh("ln -s d/secret $O/link").Want(0, "")
		run := rig.NoNamespaces + "gosandbox run --ro $O --deny $O/d/secret --deny-try $O/keys "
		b.Sh(run+"cat $O/d/open $O/d/secret $O/link $O/keys/k").Want(1, "o", "secret: "+denied, "link: "+denied, "k: "+denied)
		b.Sh(run+"ls $O/d").Want(0, "open\nsecret\n")
		b.Sh(run+"ln $O/d/secret mine").Want(1, "", crossing)
		b.Sh(run+"--ro $O/keys/k cat $O/keys/k").Want(0, "k")
		sh(b, "--deny /dev --rw /dev/null", "echo >/dev/null && head -c1 /dev/zero").Want(1, "", "zero", denied)
	})
}

func TestPlantedLinks(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("real/f", "f")
		b.Mkdir(".git")
		b.Sh("ln -s $O out; ln -s .git build; ln -s real cfg").Want(0, "")
		for _, flags := range []string{"--rw out", "--ro out", "--home out", "--tmpfs out", "--ro .git --rw build"} {
			sh(b, flags, "echo ran").Want(refused, "", "may have planted it")
		}
		b.NeedNamespaces()
		sh(b, "--ro cfg", "cat cfg/f; echo >cfg/f").Want(2, "f", readOnly)
	})
}

func TestHome(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		sh(b, "--home $O/h", "echo kept >~/f").Want(0, "")
		sh(b, "--home $O/h", "echo ~; cat ~/f").Want(0, b.Outside+"/h\nkept\n")
		wantMode(b, b.Outside+"/h", 0o700)
		sh(b, "", "ls -A ~; touch ~/f $TMPDIR/f").Want(0, "")
		b.Sh("find $TMPDIR ~ -mindepth 1").Want(0, "")
	})
}

func TestWideWorkingDirectory(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Home+"/f", "f")
		for _, dir := range []string{"~", "~/..", "$TMPDIR", "/"} {
			b.Sh("cd "+dir+"; gosandbox run ls").Want(2, "", "is not granted; --rw . grants it", denied)
		}
		b.Sh("cd; gosandbox run --rw . cat f").Want(0, "f")
	})
}

// Both sets of terminals are the test's own, in a namespace of its own.
func TestAnotherDevptsOpensNoTerminalOfTheHost(t *testing.T) {
	rig.Need(t, "perl", "mount")
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		b.Mkdir("pts")
		b.Write("open.pl", `my ($zero, $ptmx, $slave) = (pack("i", 0), @ARGV); $| = 1;
			sysopen(M, $ptmx, 2) && ioctl(M, 0x40045431, $zero) or die $!; # TIOCSPTLCK
			print sysopen(S, $slave, 2) ? "ok\n" : "$!\n";
			fcntl(M, 2, 0), exec @ARGV[2..$#ARGV] if @ARGV > 2;`)
		b.Write("inside", `for dir in /dev/pts pts; do mount -t devpts -o ptmxmode=666 devpts $dir || exit; done
			perl open.pl /dev/ptmx /dev/pts/0 gosandbox run sh -c 'perl open.pl pts/ptmx /dev/pts/0; perl open.pl /dev/ptmx /dev/pts/1'`)
		b.Sh("unshare -Urm sh inside").Want(0, "ok\n"+denied+"\nok\n")
	})
}

// The default rules are begun before the user's have been weighed against them.
func TestUserRulesReplaceDefaults(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		for flags, script := range map[string]string{
			"--deny /etc/passwd":  "cat /etc/passwd >/dev/null",
			"--deny /proc/uptime": "cat /proc/uptime >/dev/null",
			"--ro /dev/zero":      "echo | tee /dev/zero >/dev/null",
		} {
			for _, mode := range []string{"", "--exec "} {
				sh(b, mode, script).Want(0, "")
				sh(b, mode+flags, script).Want(1, "", denied)
			}
		}
	})
}
