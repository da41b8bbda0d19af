// Package bwrap compares gosandbox bwrap with bubblewrap itself.
package bwrap

import (
	"encoding/binary"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// prelude defines the two common shapes, around the bwrap in $BWRAP.
const prelude = `
system="--ro-bind /usr /usr --proc /proc --dev /dev"
for dir in /bin /sbin /lib /lib64; do
	if [ -L $dir ]; then system+=" --symlink $(readlink $dir) $dir"; else system+=" --ro-bind-try $dir $dir"; fi
done
bare() { $BWRAP $system "$@"; }
first() { bare --bind $PWD $PWD "$@"; }
second() {
	$BWRAP --ro-bind / / --dev /dev --proc /proc --bind $PWD $PWD --ro-bind $PWD/.git $PWD/.git \
		--ro-bind /dev/null $PWD/.env --ro-bind /dev/null $O/secret "$@"
}
`

// noNamespaces starts a script whose $BWRAP is ours, on a host that forbids them.
const noNamespaces = "BWRAP=forbidden; forbidden() { " + rig.NoNamespaces + ours + ` "$@"; }; `

// run runs a script on fresh fixtures, whose own path it hides in the output.
func run(b *rig.Box, bwrap, script string) rig.Result {
	b.Helper()
	b = rig.New(b.TB, b.UID)
	for _, name := range []string{".env", ".git/config", "src/f", b.Outside + "/data", b.Outside + "/secret", b.Outside + "/dir/f"} {
		b.Write(name, name[strings.LastIndexByte(name, '/')+1:]+"\n")
	}
	b.Write(b.Outside+"/bin/tool", "#!/bin/sh\necho outside\n")
	b.Write("bin/tool", "#!/bin/sh\necho inside\n")
	b.Mkdir(b.Home + "/empty")
	b.Write(b.Home+"/no-uname", refusing(b, unix.SYS_UNAME))
	b.ServeUnix(b.Outside + "/dir/sock")
	b.Env = append(b.Env, "BWRAP="+bwrap, "TCP=/dev/tcp/127.0.0.1/"+b.ServeTCP(),
		`CONNECT=socket(S, 1, 1, 0); print connect(S, pack("Sa*", 1, "$ENV{O}/dir/sock")) ? "yes" : "no"`)
	r := b.Sh(prelude + script)
	r.Stdout = strings.ReplaceAll(r.Stdout, strings.TrimSuffix(b.Dir, "/work"), "@")
	return r
}

// refusing is a compiled filter that fails one call.
func refusing(b *rig.Box, number uint32) string {
	program, err := binary.Append(nil, binary.NativeEndian, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EDOM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	})
	b.Must(err)
	return string(program)
}

const ours = "gosandbox bwrap"

// agreed is what both must do. Spelling it out keeps two failures from agreeing.
var agreed = []struct {
	script string
	status int
	stdout string
}{
	{`first sh -c 'pwd; echo new >n; chmod 600 n'; cat n`, 0, "@/work\nnew\n"},
	{`first sh -c 'echo ran; cat $O/data'`, 1, "ran\n"},
	{`first --ro-bind $O $O sh -c 'cat $O/data; touch $O/data'`, 1, "data\n"},
	{`first --bind $O/dir $O/dir --ro-bind $O/data $O/data sh -c 'cp $O/data $O/dir/f; cat $O/secret'; cat $O/dir/f`, 0, "data\n"},
	{`first --ro-bind-try $O/no $O/no --bind-try $O/no $O/no --dev-bind-try $O/no $O/no --ro-bind-try $O $O cat $O/data`, 0, "data\n"},
	{`first --bind $O/no $O/no echo ran`, 1, ""},
	{`first --bind $O/dir $O/dir --ro-bind $O $O sh -c 'echo ran; touch $O/dir/f'`, 1, "ran\n"},
	{`first --ro-bind $O $O --bind $O/dir $O/dir sh -c 'touch $O/dir/f && echo ok'`, 0, "ok\n"},
	{`first --ro-bind /dev/null $PWD/.env --bind $PWD $PWD cat .env`, 0, ".env\n"},
	{`first --remount-ro $PWD sh -c 'cat src/f; touch src/f'`, 1, "f\n"},
	{`first --remount-ro $PWD/src true`, 1, ""},
	{`first --ro-bind ~/empty $PWD/src sh -c 'echo ran; cat src/f'`, 1, "ran\n"},
	{`first --tmpfs $PWD/src sh -c 'ls src; echo a >src/g; cat src/g'; ls src`, 0, "a\nf\n"},
	{`first --tmpfs $PWD/src --remount-ro $PWD/src sh -c 'echo ran; cat src/f || touch src/g'`, 1, "ran\n"},
	{`first --tmpfs $PWD/src --dir $PWD/src/a/b --chdir $PWD/src/a/b sh -c 'touch c; pwd'; ls src`, 0, "@/work/src/a/b\nf\n"},
	{`bare --tmpfs /tmp --bind $PWD $PWD sh -c 'echo a >../t; cat ../t; ls ..'; ls ..`, 0, "a\nt\nwork\nhome\noutside\ntmp\nwork\n"},
	{`bare --dir /tmp --bind $PWD $PWD sh -c 'echo a >../t; cat ../t; ls ..'`, 0, "a\nt\nwork\n"},
	{`first sh -c 'head -c2 /dev/zero | wc -c; echo x >/dev/null; echo y | cat /dev/stdin; cat /proc/self/comm'`, 0, "2\ny\ncat\n"},
	{`first --dev-bind /dev/zero /dev/zero sh -c 'head -c2 /dev/zero | wc -c'`, 0, "2\n"},
	{`first bash -c ': <$TCP && echo shared'`, 0, "shared\n"},
	{`first --unshare-net bash -c 'echo ran; : <$TCP'`, 1, "ran\n"},
	{`first --unshare-all --share-net --die-with-parent bash -c ': <$TCP && echo shared'`, 0, "shared\n"},
	{`first --share-net --unshare-all bash -c 'echo ran; : <$TCP'`, 1, "ran\n"},
	{`first perl -e "$CONNECT"; first --ro-bind $O/dir/sock $O/dir/sock perl -e "$CONNECT"; first --ro-bind $O $O perl -e "$CONNECT"`, 0, "noyesyes"},
	{`second perl -e "$CONNECT"; second --ro-bind /dev/null $O/dir/sock perl -e "$CONNECT"; second --tmpfs $O perl -e "$CONNECT"`, 0, "yesnono"},
	{`second sh -c 'cat .git/config $O/data; echo b >src/f; cat .env $O/secret; touch $O/new .git/config; mv .git g'; cat src/f; ls -A`, 0, "config\ndata\nb\n.env\n.git\nbin\nsrc\n"},
	{`second --tmpfs /tmp --bind $PWD $PWD --unshare-all sh -c 'cat .env; cat $O/data'`, 1, ".env\n"},
	{`$BWRAP --ro-bind / / sh -c 'echo ran; head -c1 /dev/zero'`, 1, "ran\n"},
	{`$BWRAP --bind / / --dev /dev sh -c 'echo a | cat /dev/stdin >$O/new; cat $O/new /dev/null; test -e /dev/kmsg'`, 1, "a\n"},
	{`A=1 B=2 first --setenv C '3 $x' --unsetenv B sh -c 'echo $A ${B-none} $C $HOME $TMPDIR'`, 0, "1 none 3 $x @/home @/tmp\n"},
	{`first --setenv A 1 --clearenv --setenv B 2 env | sort`, 0, "B=2\nPWD=@/work\n"},
	{`first --chdir $PWD/src cat f; first --chdir /bin printenv PWD; first --chdir $O pwd`, 1, "f\n/bin\n"},
	{`bare pwd; bare --ro-bind ~ ~ pwd`, 0, "/\n@/home\n"},
	{`PATH=$O/bin:$PWD/bin:$PATH first tool`, 0, "inside\n"},
	{`first $O/bin/tool`, 1, ""},
	{`first no-such-command; echo $?; first ./src/f; echo $?; first; echo $?; first --no-such-flag true; echo $?; first --bind x`, 1, "1\n1\n1\n1\n"},
	{`first sh -c 'exit 42'; echo $?; first sh -c 'kill -TERM $$'`, 143, "42\n"},
	{`first --argv0 name sh -c 'echo $0'; first -- printf '[%s]' '' --bind 'a b'`, 0, "name\n[][--bind][a b]"},
	{`first sh -c 'cat <&7; echo out >&8' 7<$O/data 8>&1`, 0, "data\nout\n"},
	{`first --args 5 sh -c 'echo $A; cat <&5' 5< <(printf '%s\0' --setenv A 'a b')`, 2, "a b\n"},
	{`first uname -s; first --seccomp 5 uname -s 5<~/no-uname 2>&1 | grep -c domain`, 0, "Linux\n1\n"},
	{`first --seccomp 5 true 5<src/f`, 1, ""},
	{`first --info-fd 5 sh -c 'echo $$' 5>~/info >~/pid; grep -c "\"child-pid\": $(cat ~/pid)" ~/info`, 0, "1\n"},
	{`first --json-status-fd 5 sh -c 'exit 3' 5>~/status; grep -c child-pid ~/status; tail -1 ~/status`, 0, "1\n{ \"exit-code\": 3 }\n"},
	{`first --new-session sh -c 'read -r pid _ _ _ _ session _ </proc/$$/stat; echo $((pid == session))'`, 0, "1\n"},
	{`first --cap-drop ALL grep CapEff /proc/self/status; first --cap-drop CAP_NONE true`, 1, "CapEff:\t0000000000000000\n"},
	{`first --unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try --uid $UID sh -c "test \$(id -u) = $UID"`, 0, ""},
	{`$BWRAP --version | cut -d' ' -f1; $BWRAP --help | grep -c -e '--ro-bind-try SRC DEST'`, 0, "bubblewrap\n1\n"},
}

func TestAgreesWithBubblewrap(t *testing.T) {
	rig.Need(t, "bwrap", "perl")
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		for _, c := range agreed {
			for _, bwrap := range []string{"bwrap", ours} {
				if r := run(b, bwrap, c.script); r.Status != c.status || r.Stdout != c.stdout {
					b.Errorf("%s\n%s: status %d, stdout %q, stderr %q\nwant: status %d, stdout %q", c.script, bwrap, r.Status, r.Stdout, r.Stderr, c.status, c.stdout)
				}
			}
		}
	})
}

func TestFirstShapeNeedsNoNamespace(t *testing.T) {
	rig.Need(t, "perl")
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		const standsIn = "a private $TMPDIR stands in for /tmp"
		run(b, ours, noNamespaces+`first --ro-bind $O $O --unshare-all --share-net bash -c ': <$TCP && cp $O/data d && cat d && perl -e "$CONNECT"'`).Want(0, "data\nyes")
		for _, flag := range []string{"--tmpfs", "--dir"} {
			run(b, ours, noNamespaces+`bare `+flag+` /tmp --bind $PWD $PWD --setenv TMPDIR /tmp sh -c 'echo $HOME; echo a >$(mktemp) && touch w && cat $O/data'; ls -A $TMPDIR`).
				Want(0, "@/home\n", standsIn, "data: Permission denied")
		}
		run(b, ours, noNamespaces+`$BWRAP --ro-bind / / --dev /dev --tmpfs /tmp sh -c 'mktemp >/dev/null && cat $O/data'`).Want(1, "", standsIn, "data: Permission denied")
		run(b, ours, noNamespaces+`bare --tmpfs /tmp --bind $PWD $PWD sh -c 'trap "exit 7" TERM; echo $PPID >up; sleep 99 & wait' &
			until [ -s up ]; do sleep 0.01; done; kill -TERM $(cat up); wait $!`).Want(7, "", standsIn)
		run(b, ours, noNamespaces+`second echo ran`).Want(1, "", "needs a mount namespace")
		run(b, ours, noNamespaces+`first --tmpfs $O echo ran`).Want(1, "", "needs a mount namespace")
	})
}

func TestCalledAsBwrap(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		run(b, "./bwrap", `ln -s "$(command -v gosandbox)" bwrap; first cat src/f; ./bwrap --version`).Want(0, "f\nbubblewrap 0.12.0 (gosandbox)\n")
	})
}

func TestRefusesByName(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		run(b, ours, `first --bind $O /mnt echo ran`).Want(1, "", "--bind ", " /mnt: ", "cannot be moved")
		run(b, ours, `first --hostname box echo ran`).Want(1, "", "--hostname box: this cannot be honoured")
		run(b, ours, `first --ro-bind /dev/null $PWD/new echo ran; echo $?; ls`).Want(0, "1\nbin\nsrc\n", "no mount point is ever made on the host")
	})
}
