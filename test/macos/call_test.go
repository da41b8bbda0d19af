package macos

import (
	"syscall"
	"testing"

	"gosandbox/test/rig"
)

// hold opens a call with no driver, and returns its handle and the way to end it.
func hold(b *rig.Box, flags ...string) (handle string, end func() rig.Result) {
	holder := b.Background(b.Command("gosandbox", append([]string{"call-hold"}, flags...)...))
	return holder.Line(), holder.HangUp
}

func TestDriverAndMembers(t *testing.T) {
	b := newBox(t)
	b.Gosandbox("call-hold", "bash", "-c", `
		gosandbox call-join sh -c 'echo shared >"$TMPDIR/file"; sleep 300 >/dev/null 2>&1 & echo $! >lingerer'
		kill -0 $(cat lingerer) && echo lingers
		umask 027; ulimit -Sn 99
		gosandbox call-join sh -c 'cat "$TMPDIR/file"; umask; ulimit -n; echo "[$GOSANDBOX_CALL]"; exit 5'`).
		Want(5, "lingers\nshared\n0027\n99\n[]\n")
	wantGone(b, "lingerer")
	wantTidy(b)
}

func TestMembersEndWithTheCall(t *testing.T) {
	b := newBox(t)
	handle, end := hold(b)
	join := func(name string) (kill func(syscall.Signal) error, wait func() rig.Result) {
		cmd := b.Command("gosandbox", "call-join", "--call", handle, "sh", "-c", "echo $$ >"+name+"; exec sleep 300")
		wait = b.Start(cmd)
		b.Pid(name)
		return func(sig syscall.Signal) error { return cmd.Process.Signal(sig) }, wait
	}
	_, last := join("last")
	kill, wait := join("signalled")
	b.Must(kill(syscall.SIGTERM))
	wait().Want(143, "")
	kill, wait = join("forsaken")
	b.Must(kill(syscall.SIGKILL))
	wait()
	b.Eventually("a killed joiner's member is gone", func() bool { return !rig.Running(b.Pid("forsaken")) })
	b.Gosandbox("call-join", "--call", handle, "--timeout", "50ms", "sleep", "300").Want(124, "", "timeout")
	if !rig.Running(b.Pid("last")) {
		t.Error("one member's end took another with it")
	}
	end().Want(0, "")
	last().Want(137, "")
	b.Gosandbox("call-join", "--call", handle, "true").Want(125, "", "it has ended")
	b.Gosandbox("call-join", "--call", "nonsense", "true").Want(125, "", "not the handle")
	b.Gosandbox("call-join", "true").Want(125, "", "no call to join")
	wantTidy(b)
}

func TestMembersAreNarrowed(t *testing.T) {
	b := newBox(t)
	allowed := origin(b)
	handle, end := hold(b, "--allow", allowed)
	b.Gosandbox("call-join", "--call", handle, "curl", "-fsS", allowed).Want(0, "served")
	b.Gosandbox("call-join", "--call", handle, "--block", "*", "curl", "-fsS", allowed).Want(22, "", "403")
	b.Gosandbox("call-join", "--call", handle, "--rw", b.Outside, "true").Want(125, "", "--rw")
	end().Want(0, "")
}

func TestMembersGetNoDescriptorsOfOthers(t *testing.T) {
	b := newBox(t)
	b.Gosandbox("call-hold", "bash", "-c", `for i in {1..12}; do
		gosandbox call-join bash -c 'for fd in {3..99}; do if [ -e /dev/fd/$fd ]; then echo $fd; fi; done; echo -n .' &
	done; wait`).Want(0, "............")
}
