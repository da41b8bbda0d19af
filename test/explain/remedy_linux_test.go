package explain

import (
	"os"
	"testing"

	"gosandbox/test/rig"
)

// failing is commands that a default run refuses. Each sets up its fixtures and
// returns the command, in which $O is a directory with no grant.
var failing = []struct {
	name, stdout string
	setUp        func(b *rig.Box) string
}{
	{"read two shells deep", "text\n", func(b *rig.Box) string {
		b.Write(b.Outside+"/it's a file", "text\n")
		return `sh -c 'sh -c "cat \"\$0\"" "$0"' "$O/it's a file"`
	}},
	{"list", "a\n", func(b *rig.Box) string {
		b.Write(b.Outside+"/dir/a", "")
		return `ls $O/dir`
	}},
	{"append", "", func(b *rig.Box) string {
		b.Write(b.Outside+"/log", "")
		return `sh -c "echo more >>$O/log"`
	}},
	{"create and remove", "", func(*rig.Box) string { return `sh -c "mkdir -p $O/a/b && echo x >$O/a/b/c && rm -r $O/a"` }},
	{"script and its interpreter", "ran\n", func(b *rig.Box) string {
		b.Sh(`mkdir $O/lang && cp /bin/sh $O/lang/sh`).Want(0, "")
		b.Write(b.Outside+"/tool", "#!"+b.Outside+"/lang/sh\necho ran\n")
		return `sh -c $O/tool`
	}},
	{"metadata", "", func(b *rig.Box) string {
		b.Write(b.Outside+"/file", "")
		return `chmod 600 $O/file`
	}},
	{"link out of the project", "text\n", func(b *rig.Box) string {
		b.Must(os.Symlink(b.Write(b.Outside+"/\x1b[2J\xff", "text\n"), b.Path("link")))
		return `cat link`
	}},
	{"file in the home directory", "text\n", func(b *rig.Box) string {
		b.Write(b.Home+"/.toolrc", "text\n")
		return `cat ~/.toolrc`
	}},
	{"TCP", "hello\n", func(b *rig.Box) string {
		return `bash -c 'cat </dev/tcp/localhost/` + b.ServeTCP() + `'`
	}},
	{"UNIX socket", "", func(b *rig.Box) string {
		b.ServeUnix(b.Outside + "/socket")
		return `attempt connect $O/socket`
	}},
	{"abstract socket", "", func(b *rig.Box) string {
		b.ServeUnix("@" + b.Outside)
		return `attempt connect @$O`
	}},
	{"listen", "", func(b *rig.Box) string {
		rig.Need(b, "perl")
		port := b.ServeTCP() // holds the number, on another address
		return `perl -MSocket -e 'socket(S, AF_INET, SOCK_STREAM, 0); bind(S, sockaddr_in(` + port + `, inet_aton("127.0.0.2"))) && listen(S, 1) or die'`
	}},
	{"System V IPC", "", func(b *rig.Box) string {
		rig.Need(b, "perl")
		return `perl -e 'defined($id = shmget(0, 1, 0600)) or die; shmctl($id, 0, 0)'`
	}},
}

func TestPastedFlagsAndLearntProfilesPass(t *testing.T) {
	t.Parallel()
	for _, c := range failing {
		t.Run(c.name, func(t *testing.T) {
			rig.Each(t, func(b *rig.Box) {
				command := c.setUp(b)
				denied := b.Sh("gosandbox run --explain -- " + command)
				if denied.Status == 0 || pasted(denied) == "" {
					b.Fatalf("status %d, stderr %q", denied.Status, denied.Stderr)
				}
				silent(b, denied, "\x1b", "\xff")
				b.Sh("gosandbox run --explain "+pasted(denied)+" -- "+command).Want(0, c.stdout, "nothing was denied")

				learnt := b.Sh("gosandbox learn -o p.toml -- "+command).Want(0, c.stdout, "not confined")
				silent(b, learnt, "denied", "left out")
				b.Sh("gosandbox run -p p.toml -- "+command).Want(0, c.stdout)
				b.Log(denied.Stderr, b.Read("p.toml"))
			})
		})
	}
}
