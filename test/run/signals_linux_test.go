package run

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"gosandbox/test/rig"
)

func TestTermReachesATrap(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("ready", "")
		cmd := b.Command("gosandbox", "run", "sh", "-c", "trap 'echo trapped; exit 7' TERM; sleep 99 & echo $$ >ready; wait")
		wait := b.Start(cmd)
		pidsIn(b, "ready", 1)
		b.Must(cmd.Process.Signal(syscall.SIGTERM))
		wait().Want(7, "trapped\n")
	})
}

// counter lists the signals that it gets. Real-time order keeps the last one last.
const counter = `
import os, signal
wanted = {1, 2, 3, 10, 12, 14, 15, 28}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
log = open("got", "a", buffering=1)
print(0, file=log)
while (n := signal.sigwait(wanted)) != 28: print(int(n), file=log)`

func TestSignalsArriveOnce(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		rig.Need(b, "python3")
		b.Write("got", "")
		cmd := b.Command("gosandbox", "run", "python3", "-c", counter)
		wait := b.Start(cmd)
		want := "0\n"
		for i, sig := range []syscall.Signal{1, 2, 3, 10, 12, 14, 15, 2, 15} {
			pidsIn(b, "got", i+1)
			target := cmd.Process.Pid
			if i > 6 { // its whole group, as a terminal or a CI runner does
				target = -target
			}
			b.Must(syscall.Kill(target, sig))
			want += fmt.Sprintln(int(sig))
		}
		pidsIn(b, "got", 10)
		b.Must(cmd.Process.Signal(syscall.SIGWINCH))
		wait().Want(0, "")
		if got := b.Read("got"); got != want {
			b.Errorf("got %q, want %q", got, want)
		}
	})
}

// console is an interactive shell on a pseudo-terminal.
type console struct {
	*rig.Box
	master *os.File

	mu     sync.Mutex
	unread string
}

const prompt = `READY\d+>`

func newConsole(b *rig.Box) *console {
	master, slave, err := pty.Open()
	b.Must(err)
	b.Must(slave.Chown(b.UID, -1))
	b.Must(pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 200}))
	b.Env = append(b.Env, "PS1=READY$?>", "TERM=dumb", "HISTFILE=")
	shell := b.Command("bash", "--norc", "--noediting", "-i")
	shell.Stdin, shell.Stdout, shell.Stderr, shell.SysProcAttr.Setctty = slave, slave, slave, true
	b.Must(shell.Start())
	b.Must(slave.Close())
	c := &console{Box: b, master: master}
	go func() {
		buffer := make([]byte, 4096)
		for n, err := master.Read(buffer); err == nil; n, err = master.Read(buffer) {
			c.mu.Lock()
			c.unread += strings.ReplaceAll(string(buffer[:n]), "\r", "")
			c.mu.Unlock()
		}
	}()
	b.Cleanup(func() {
		if c.mu.Lock(); b.Failed() {
			b.Logf("on the screen: %q", c.unread)
		}
		c.mu.Unlock()
		_ = shell.Process.Signal(syscall.SIGHUP)
		_, _ = master.Close(), shell.Wait()
	})
	c.expect(prompt)
	return c
}

// expect waits for a pattern, and returns all that came up to its end.
func (c *console) expect(pattern string) (seen string) {
	c.Helper()
	re := regexp.MustCompile(pattern)
	c.Eventually("the screen shows "+pattern, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		at := re.FindStringIndex(c.unread)
		if at != nil {
			seen, c.unread = c.unread[:at[1]], c.unread[at[1]:]
		}
		return at != nil
	})
	return seen
}

func (c *console) enter(keys, pattern string) string {
	c.Helper()
	_, err := c.master.WriteString(keys)
	c.Must(err)
	return c.expect(pattern)
}

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	ctrlZ = "\x1a"
)

// launchers are the ways for a command to meet the terminal: at once, as the
// whole job; when it asks, under a script; and through two supervisors.
func eachLauncher(t *testing.T, f func(c *console, launch string)) {
	t.Parallel()
	for name, launch := range map[string]string{"alone": "gosandbox run -- ", "script": "./script ", "nested": "gosandbox run -- gosandbox run -- "} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(b *rig.Box) {
				b.Write("script", "#!/bin/bash\ngosandbox run -- \"$@\"\nstatus=$?\necho after$status\nexit $status\n")
				f(newConsole(b), launch)
			})
		})
	}
}

func TestCtrlCInterruptsOnce(t *testing.T) {
	eachLauncher(t, func(c *console, launch string) {
		rig.Need(c, "python3")
		c.enter(launch+"python3 -qi\n", ">>> ")
		c.enter("import time; print(6*7); time.sleep(99)\n", "42\n")
		seen := c.enter(ctrlC, "KeyboardInterrupt\n>>> ") + c.enter("print(7*8)\n", "56\n>>> ")
		if strings.Count(seen, "KeyboardInterrupt") != 1 {
			c.Errorf("saw %q", seen)
		}
		c.enter("exit(3)\n", "READY3>")
	})
}

func TestCtrlCStopsAScript(t *testing.T) {
	eachLauncher(t, func(c *console, launch string) {
		c.enter(launch+"sh -c 'echo $((6*7)); exec sleep 99'\n", "42\n")
		seen := c.enter(ctrlC, "READY130>")
		c.enter(launch+"sed s/a/b/\na\n", "\nb\n") // this one has taken the terminal
		if seen += c.enter(ctrlC, "READY130>"); strings.Contains(seen, "after") {
			c.Errorf("the script went on: %q", seen)
		}
	})
}

func TestJobControl(t *testing.T) {
	eachLauncher(t, func(c *console, launch string) {
		c.enter(launch+"sed s/a/b/\na1\n", "b1\n")
		for range 2 {
			c.enter(ctrlZ, `(?s)Stopped.*READY148>`)
			c.enter("fg\n", `s/a/b/\n`)
			c.enter("a2\n", "b2\n")
		}
		c.enter(ctrlD, "READY0>")

		// One that never wants the terminal stops and goes on too.
		c.enter(launch+"sh -c 'echo $$ >pid; echo $((6*7)); exec sleep 99'\n", "42\n")
		c.enter(ctrlZ, `(?s)Stopped.*READY148>`)
		pid := pidsIn(c.Box, "pid", 1)[0]
		c.Eventually("it has stopped", func() bool { return rig.State(pid) == "T" })
		c.enter("bg\n", prompt)
		c.Eventually("it runs again", func() bool { return rig.State(pid) == "S" })
		c.enter("kill %%; wait %%\n", "READY143>")
	})
}

func TestReadingInTheBackgroundStops(t *testing.T) {
	eachLauncher(t, func(c *console, launch string) {
		c.enter("set -b; "+launch+"sed s/a/b/ &\n", "Stopped.*\n")
		c.enter("fg\n", `s/a/b/\n`)
		c.enter("a\n", "\nb\n")
		c.enter(ctrlD, "READY0>")
	})
}

func TestPagerKeepsTheTerminal(t *testing.T) {
	eachLauncher(t, func(c *console, launch string) {
		rig.Need(c, "less")
		c.enter(launch+"seq 1000000 | TERM=xterm less\n", "\n23\n")
		c.enter(" ", "\n46\n")
		c.enter("q", prompt)

		// The command asks for the terminal first, and its neighbour afterwards.
		// Behind a script, the shell may see the whole job stop before we can act.
		if launch == "./script " {
			return
		}
		c.enter(launch+"sh -c 'read a; echo $a; exec sleep 99' | { read a; echo got $a; read b </dev/tty; echo then $b; }\none\n", "got one\n")
		c.enter("two\n", "then two\n")
		c.enter(ctrlC, prompt)
	})
}

func TestTheWholeJobGetsTheTerminalUnasked(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		const inFront = `sh -c 'until [ $(cut -d" " -f8 /proc/$$/stat) = $$ ]; do sleep 0.01; done; echo $((6*7))'`
		newConsole(b).enter("gosandbox run -- "+inFront+"\n", "42\n")
	})
}

func TestShellInside(t *testing.T) {
	eachLauncher(t, func(c *console, launch string) {
		c.enter(launch+"env PS1='IN''NER>' bash --norc --noediting -i\n", "INNER>")
		c.enter("sed s/a/b/\na\n", "\nb\n")
		c.enter(ctrlZ, `(?s)Stopped.*INNER>`)
		c.enter("echo a >/dev/stdout; cat <(echo b) >/dev/tty\n", "\na\nb\nINNER>")
		c.enter("kill -9 $$\n", "READY137>")
		c.enter("echo $((6*7))\n", "42\n")
	})
}
