package rig

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Terminal is an interactive shell on a pseudo-terminal.
type Terminal struct {
	*Box
	master *os.File

	mu     sync.Mutex
	unread string
}

// Prompt matches its prompt, which holds the last status.
const Prompt = `READY\d+>`

// Terminal starts one, and waits for its prompt.
func (b *Box) Terminal() *Terminal {
	b.Helper()
	master, slave, err := pty.Open()
	b.Must(err)
	b.Must(slave.Chown(b.UID, -1))
	b.Must(pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 200}))
	b.Env = append(b.Env, "PS1=READY$?>", "TERM=dumb", "HISTFILE=")
	shell := b.Command("bash", "--norc", "--noediting", "-i")
	shell.Stdin, shell.Stdout, shell.Stderr, shell.SysProcAttr.Setctty = slave, slave, slave, true
	b.Must(shell.Start())
	b.Must(slave.Close())
	t := &Terminal{Box: b, master: master}
	go func() {
		buffer := make([]byte, 4096)
		for n, err := master.Read(buffer); err == nil; n, err = master.Read(buffer) {
			t.mu.Lock()
			t.unread += strings.ReplaceAll(string(buffer[:n]), "\r", "")
			t.mu.Unlock()
		}
	}()
	b.Cleanup(func() {
		if t.mu.Lock(); b.Failed() {
			b.Logf("on the screen: %q", t.unread)
		}
		t.mu.Unlock()
		_ = shell.Process.Signal(syscall.SIGHUP)
		_, _ = master.Close(), shell.Wait()
	})
	t.expect(Prompt)
	return t
}

func (t *Terminal) expect(pattern string) (seen string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	t.Eventually("the screen shows "+pattern, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		at := re.FindStringIndex(t.unread)
		if at != nil {
			seen, t.unread = t.unread[:at[1]], t.unread[at[1]:]
		}
		return at != nil
	})
	return seen
}

// Enter types keys, waits for a pattern, and returns all that came up to its end.
func (t *Terminal) Enter(keys, pattern string) string {
	t.Helper()
	_, err := t.master.WriteString(keys)
	t.Must(err)
	return t.expect(pattern)
}

// Lent reports whether a job, and not the shell, is in the foreground.
func (t *Terminal) Lent() bool {
	group, _ := unix.IoctlGetInt(int(t.master.Fd()), unix.TIOCGPGRP)
	session, _ := unix.IoctlGetInt(int(t.master.Fd()), unix.TIOCGSID)
	return int32(group) != int32(session)
}
