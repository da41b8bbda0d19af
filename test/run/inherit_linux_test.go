package run

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/test/rig"
)

// same checks that a command prints the same under each launcher as run directly.
func same(b *rig.Box, before, command string) {
	b.Helper()
	want := b.Sh(before + "; " + command)
	if want.Status != 0 || want.Stdout == "" {
		b.Fatalf("the control failed: %+v", want)
	}
	for _, launcher := range []string{"run --", "run --exec --", "run -- gosandbox run --"} {
		b.Sh(before+"; gosandbox "+launcher+" "+command).Want(0, want.Stdout)
	}
}

func TestInheritsAsIfRunDirectly(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		same(b, "umask 027", "sh -c umask")
		same(b, "ulimit -Sn 300; ulimit -Ss 4000; ulimit -c 0", "cat /proc/self/limits")
		same(b, ":", "grep -E 'Sig(Ign|Blk)' /proc/self/status")
		same(b, "trap '' PIPE QUIT INT HUP TERM USR1 TSTP TTOU WINCH", "grep -E 'Sig(Ign|Blk)' /proc/self/status")
		same(b, ":", `printf '[%s]' 'x!y' '' 'p q' '$HOME' --help $'\xff\n'`)
	})
}

func TestEnvironment(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Env = append(b.Env, "SECRET=hunter2", "LC_TIME=C", "GOSANDBOX_SPEC=env='FROM_SPEC=1'")
		names := func(flags string) rig.Result {
			return b.Sh("gosandbox run " + flags + " -- env | cut -d= -f1 | sort | xargs")
		}
		names("").Want(0, "FROM_SPEC HOME LANG LC_TIME PATH TERM TMPDIR\n")
		names("-e SECRET -e NEW=1 --unset-env TERM").Want(0, "FROM_SPEC HOME LANG LC_TIME NEW PATH SECRET TMPDIR\n")
		names("--clear-env").Want(0, "FROM_SPEC HOME TMPDIR\n")
		if got := names("--inherit-env").Stdout; !strings.Contains(got, "SECRET") || strings.Contains(got, "GOSANDBOX_SPEC") {
			b.Errorf("--inherit-env gave %s", got)
		}
		b.Gosandbox("run", "sh", "-c", "cat /proc/$PPID/environ").Want(1, "", "Permission denied")

		// Even one who may read the supervisor's environment finds nothing.
		b.Write("ready", "")
		cmd := b.Command("gosandbox", "run", "sh", "-c", "echo $PPID >ready; exec sleep 99")
		wait := b.Start(cmd)
		b.Pid("ready")
		r := b.Sh("tr -d '\\0' </proc/$(cat ready)/environ")
		// In a container root lacks the capability.
		if mayTrace, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_PTRACE, 0, 0, 0); b.UID == 0 && mayTrace == 1 {
			r.Want(0, "")
		} else {
			r.Want(1, "", "Permission denied")
		}
		b.Must(cmd.Process.Kill())
		wait()
	})
}

func TestDescriptors(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Outside+"/a", "a\n")
		b.Write(b.Outside+"/b", "b\n")
		for _, run := range []string{"gosandbox run ", "gosandbox run --exec "} {
			const open = " 3<$O/a 4<$O/b 50<$O/a"
			b.Sh(run+"-- sh -c 'ls /proc/$$/fd; :'"+open).Want(0, "0\n1\n2\n")
			b.Sh(run+"--pass-fd 3:4 --pass-fd 4:3 --pass-fd 50 -- bash -c 'cat <&3; cat <&4; cat <&50'"+open).Want(0, "b\na\na\n")
			b.Sh(run+"--pass-fd 4:0 -- cat"+open).Want(0, "b\n")
			b.Sh(run+"-- sh -c 'cat /dev/stdin; echo x >/dev/stdin' <$O/a").Want(2, "a\n", "Permission denied")
			b.Sh(run+"-- sh -c 'cat /dev/stdin/a' <$O").Want(1, "", "Permission denied")
			b.Sh(run+"-- echo closed <&- 2>&-").Want(0, "closed\n")
		}
		// A reader sees the end when the command closes, not when it exits.
		b.Sh("mkfifo f; gosandbox run -- sh -c 'exec >&-; read x <f' | { cat; echo >f; echo ended; }").Want(0, "ended\n")
		b.Sh("gosandbox run -- yes | head -1; echo ${PIPESTATUS[0]}").Want(0, "y\n141\n")
	})
}

func TestSystemCallFlags(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Gosandbox("run", "uname").Want(0, "Linux\n")
		b.Gosandbox("run", "--deny-syscall", "uname", "uname").Want(1, "", "Operation not permitted")
		b.Gosandbox("run", "--deny-syscall", "close_range", "--deny-syscall", "prlimit64", "--deny-syscall", "mseal", "true").Want(0, "")
		b.Gosandbox("run", "sh", "-c", "setsid -w true").Want(0, "")
		b.Gosandbox("run", "--lock-group", "sh", "-c", "setsid -w true").Want(1, "", "Operation not permitted")
		b.Gosandbox("run", "--exec", "--lock-group", "sh", "-c", "setsid -w true").Want(1, "", "Operation not permitted")
		const segment = `ipcrm -m "$(ipcmk -M 1 | tr -dc 0-9)"`
		b.Gosandbox("run", "--permit", "sysv-ipc", "sh", "-c", segment).Want(0, "")
		b.Gosandbox("run", "ipcmk", "-M", "1").Want(1, "", "Operation not permitted")
	})
}

func TestExecInPlace(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("file", "")
		b.Write(b.Outside+"/secret", "x")
		b.Sh(`exec gosandbox run --exec -- sh -c "test \$\$ = $$ && echo \${TMPDIR-none}"`).Want(0, "none\n")
		b.Sh("gosandbox run --exec -- cat $O/secret").Want(1, "", "Permission denied")
		b.Sh("gosandbox run --exec -- chmod 600 file").Want(1, "", "Operation not permitted")
		b.Sh("gosandbox run --exec --waive metadata -- chmod 600 file").Want(0, "")
	})
}

func TestAnIgnoredSignalStaysSoThroughoutExec(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Sh(`trap '' HUP
			for round in $(seq 20); do
				rm -f ran; gosandbox run --exec sh -c 'echo >ran; exec sleep 99' &
				until [ -e ran ]; do kill -HUP $! || break; done
				kill -TERM $!; wait $!; echo $?
			done 2>/dev/null | uniq`).Want(0, "143\n")
	})
}
