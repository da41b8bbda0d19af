package calls

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/test/rig"
)

func TestMemberReadsTheTerminal(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.Write("script", `gosandbox call-join -- sh -c 'echo asking; read x; echo "member:$x"'
			gosandbox call-join -- sh -c 'read x </dev/tty; echo "second:$x"'
			read x; echo "driver:$x"`)
		tty := b.Terminal()
		tty.Enter(caller+" -- bash script\n", "asking")
		tty.Enter("one\n", "member:one")
		tty.Enter("two\n", "second:two")
		tty.Enter("three\n", "driver:three")
		tty.Enter("echo status:$?\n", "status:0")
	})
}

func TestTerminalLeavesNoOtherMemberStopped(t *testing.T) {
	each(t, func(b box) {
		b.Write("script", `j="gosandbox call-join"
			$j sh -c 'mkfifo pipe; echo "orphan:"served >pipe &'
			for i in 1 2 3 4 5; do $j sh -c 'read x; echo $x' | $j cat | $j cat | $j sed s/^/got:/; done
			$j cat pipe`)
		tty := b.Terminal()
		tty.Enter("gosandbox call-hold -- bash script\n", "script")
		for range 5 {
			tty.Enter("line\n", "got:line")
		}
		tty.Enter("", "orphan:served")
	})
}

func TestStopDuringAJoinDoesNotWedgeTheHolder(t *testing.T) {
	cases(t, map[string]string{"default": "", "one processor": "1"}, func(b box, processors string) {
		b.setenv("GOMAXPROCS", processors)
		holder := b.hold("")
		b.background("exec gosandbox call-join -- ./family first")
		shared, err := unix.Getpgid(b.pids("first")[0])
		if b.Must(err); shared <= 1 {
			b.Fatalf("the members' group is %d", shared)
		}
		for range 10 { // the stop seldom comes between a fork and its exec
			joiner := b.background("exec gosandbox call-join --status-fd 1 -- true")
			started := make(chan error)
			go func() { _, err := joiner.Stdout.ReadString('\n'); started <- err }()
			for waiting := true; waiting; {
				select {
				case err = <-started:
					waiting = false
				default:
					_ = unix.Kill(-shared, unix.SIGSTOP) // like the terminal's stop, but the child cannot block it
					_ = unix.Nanosleep(&unix.Timespec{Nsec: 50_000}, nil)
				}
			}
			b.Must(err)
		}
		holder.HangUp().Want(0, "")
	})
}

func TestJobControl(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		tty := b.Terminal()
		b.Write("signals", "echo $$ >new; mv new member.pids; exec ./try signals")
		tty.Enter(caller+" -- gosandbox call-join -- sh signals\n", "ready")
		b.pids("member") // it would survive the terminal's hanging up
		tty.Enter("\x03", "SIGINT")
		shown := tty.Enter("\x1a", "Stopped")
		tty.Enter("fg\n", "signals")
		b.Eventually("the job has the terminal", tty.Lent)
		shown += tty.Enter("\x1c", "SIGQUIT")
		if strings.Contains(shown, "SIGINT") {
			b.Errorf("Ctrl-C came twice: %q", shown)
		}
	})
}

func TestSuspendBusyMember(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.Write("script", `gosandbox call-join -- sh -c 'echo $$ $PPID >new; mv new member.pids; exec ./try signals'; echo status:$?`)
		tty := b.Terminal()
		tty.Enter(caller+" -- bash script\n", "ready")
		member := b.pids("member")[0]
		for range 5 {
			tty.Enter("\x1a", "Stopped")
			tty.Enter("fg\n", "bash script")
			b.Eventually("the job has the terminal", tty.Lent)
			b.Must(unix.Kill(member, unix.SIGUSR1))
			tty.Enter("", "SIGUSR1")
		}
		b.Must(unix.Kill(member, unix.SIGTERM))
		tty.Enter("", "status:7")
	})
}

func TestSuspendReadingMember(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		tty := b.Terminal()
		tty.Enter(caller+" -- gosandbox call-join -- sed s/^/got:/\n", "got:/")
		tty.Enter("one\n", "got:one")
		tty.Enter("\x1a", "Stopped")
		tty.Enter("fg\n", "got:/")
		tty.Enter("two\n", "got:two")
		tty.Enter("\x04", rig.Prompt)
		tty.Enter("echo status:$?\n", "status:0")
	})
}
