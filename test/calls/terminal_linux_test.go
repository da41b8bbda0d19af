package calls

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// terminal is an interactive shell, and all that it has shown.
type terminal struct {
	box
	master *os.File

	mu    sync.Mutex
	shown string
}

func (b box) terminal() *terminal {
	master, slave, err := pty.Open()
	b.Must(err)
	b.Cleanup(func() { _ = master.Close() })
	b.setenv("PS1", "prompt> ")
	shell := b.Command("bash", "--norc", "--noediting", "-i")
	shell.Stdin, shell.Stdout, shell.Stderr, shell.SysProcAttr.Setctty = slave, slave, slave, true
	b.Start(shell)
	b.Must(slave.Close())
	t := &terminal{box: b, master: master}
	go func() {
		buffer := make([]byte, 4096)
		for n, err := master.Read(buffer); err == nil; n, err = master.Read(buffer) {
			t.mu.Lock()
			t.shown += string(buffer[:n])
			t.mu.Unlock()
		}
	}()
	b.Cleanup(func() {
		if t.mu.Lock(); b.Failed() {
			b.Logf("the terminal shows %q", t.shown)
		}
		t.mu.Unlock()
	})
	t.press("", "prompt> ")
	return t
}

// press types keys, waits for want to be shown, and returns what came before it.
func (t *terminal) press(keys, want string) (before string) {
	t.Helper()
	_, err := t.master.WriteString(keys)
	t.Must(err)
	t.Eventually("the terminal shows "+want, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		skipped, rest, found := strings.Cut(t.shown, want)
		if found {
			before, t.shown = skipped, rest
		}
		return found
	})
	return before
}

func TestMemberReadsTheTerminal(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.Write("script", `gosandbox call-join -- sh -c 'echo asking; read x; echo "member:$x"'
			gosandbox call-join -- sh -c 'read x </dev/tty; echo "second:$x"'
			read x; echo "driver:$x"`)
		tty := b.terminal()
		tty.press(caller+" -- bash script\n", "asking")
		tty.press("one\n", "member:one")
		tty.press("two\n", "second:two")
		tty.press("three\n", "driver:three")
		tty.press("echo status:$?\n", "status:0")
	})
}

func TestTerminalLeavesNoOtherMemberStopped(t *testing.T) {
	each(t, func(b box) {
		b.Write("script", `j="gosandbox call-join"
			$j sh -c 'mkfifo pipe; echo "orphan:"served >pipe &'
			for i in 1 2 3 4 5; do $j sh -c 'read x; echo $x' | $j cat | $j cat | $j sed s/^/got:/; done
			$j cat pipe`)
		tty := b.terminal()
		tty.press("gosandbox call-hold -- bash script\n", "script")
		for range 5 {
			tty.press("line\n", "got:line")
		}
		tty.press("", "orphan:served")
	})
}

func TestStopDuringAJoinDoesNotWedgeTheHolder(t *testing.T) {
	each(t, func(b box) {
		holder := b.hold("")
		b.background("exec gosandbox call-join -- ./family first")
		shared, err := unix.Getpgid(b.pids("first")[0])
		if b.Must(err); shared <= 1 {
			b.Fatalf("the members' group is %d", shared)
		}
		joiner := b.background("exec gosandbox call-join --status-fd 1 -- true")
		started := make(chan error)
		go func() { _, err := joiner.out.ReadString('\n'); started <- err }()
		for waiting := true; waiting; {
			select {
			case err = <-started:
				waiting = false
			default:
				_ = unix.Kill(-shared, unix.SIGTTIN) // as the terminal would
				_ = unix.Nanosleep(&unix.Timespec{Nsec: 50_000}, nil)
			}
		}
		b.Must(err)
		holder.hangUp().Want(0, "")
	})
}

func TestJobControl(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		tty := b.terminal()
		b.Write("signals", "echo $$ >new; mv new member.pids; exec ./try signals")
		tty.press(caller+" -- gosandbox call-join -- sh signals\n", "ready")
		b.pids("member") // it would survive the terminal's hanging up
		tty.press("\x03", "SIGINT")
		shown := tty.press("\x1a", "Stopped")
		tty.press("fg\n", "signals")
		b.Eventually("the job has the terminal", tty.lent)
		shown += tty.press("\x1c", "SIGQUIT")
		if strings.Contains(shown, "SIGINT") {
			b.Errorf("Ctrl-C came twice: %q", shown)
		}
	})
}

func TestSuspendBusyMember(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.Write("script", `gosandbox call-join -- sh -c 'echo $$ $PPID >new; mv new member.pids; exec ./try signals'; echo status:$?`)
		tty := b.terminal()
		tty.press(caller+" -- bash script\n", "ready")
		member := b.pids("member")[0]
		for range 5 {
			tty.press("\x1a", "Stopped")
			tty.press("fg\n", "bash script")
			b.Eventually("the job has the terminal", tty.lent)
			b.Must(unix.Kill(member, unix.SIGUSR1))
			tty.press("", "SIGUSR1")
		}
		b.Must(unix.Kill(member, unix.SIGTERM))
		tty.press("", "status:7")
	})
}

func TestSuspendReadingMember(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		tty := b.terminal()
		tty.press(caller+" -- gosandbox call-join -- sed s/^/got:/\n", "got:/")
		tty.press("one\n", "got:one")
		tty.press("\x1a", "Stopped")
		tty.press("fg\n", "got:/")
		tty.press("two\n", "got:two")
		tty.press("\x04", "prompt> ")
		tty.press("echo status:$?\n", "status:0")
	})
}

// lent reports whether a job, and not the shell, is in the foreground.
func (t *terminal) lent() bool {
	group, _ := unix.IoctlGetInt(int(t.master.Fd()), unix.TIOCGPGRP)
	session, _ := unix.IoctlGetInt(int(t.master.Fd()), unix.TIOCGSID)
	return int32(group) != int32(session)
}
