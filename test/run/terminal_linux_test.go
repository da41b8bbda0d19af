package run

import (
	"strings"
	"testing"

	"gosandbox/test/rig"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	ctrlZ = "\x1a"
)

// launchers are the ways for a command to meet the terminal: at once, as the
// whole job; when it asks, under a script; and through two supervisors.
func eachLauncher(t *testing.T, f func(c *rig.Terminal, launch string)) {
	t.Parallel()
	for name, launch := range map[string]string{"alone": "gosandbox run -- ", "script": "./script ", "nested": "gosandbox run -- gosandbox run -- "} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(b *rig.Box) {
				b.Write("script", "#!/bin/bash\ngosandbox run -- \"$@\"\nstatus=$?\necho after$status\nexit $status\n")
				f(b.Terminal(), launch)
			})
		})
	}
}

func TestCtrlCInterruptsOnce(t *testing.T) {
	eachLauncher(t, func(c *rig.Terminal, launch string) {
		rig.Need(c, "python3")
		c.Enter(launch+"python3 -qi\n", ">>> ")
		c.Enter("import time; print(6*7); time.sleep(99)\n", "42\n")
		seen := c.Enter(ctrlC, "KeyboardInterrupt\n>>> ") + c.Enter("print(7*8)\n", "56\n>>> ")
		if strings.Count(seen, "KeyboardInterrupt") != 1 {
			c.Errorf("saw %q", seen)
		}
		c.Enter("exit(3)\n", "READY3>")
	})
}

func TestCtrlCStopsAScript(t *testing.T) {
	eachLauncher(t, func(c *rig.Terminal, launch string) {
		c.Enter(launch+"sh -c 'echo $((6*7)); exec sleep 99'\n", "42\n")
		seen := c.Enter(ctrlC, "READY130>")
		c.Enter(launch+"sed s/a/b/\na\n", "\nb\n") // this one has taken the terminal
		if seen += c.Enter(ctrlC, "READY130>"); strings.Contains(seen, "after") {
			c.Errorf("the script went on: %q", seen)
		}
	})
}

func TestJobControl(t *testing.T) {
	eachLauncher(t, func(c *rig.Terminal, launch string) {
		c.Enter(launch+"sed s/a/b/\na1\n", "b1\n")
		for range 2 {
			c.Enter(ctrlZ, `(?s)Stopped.*READY148>`)
			c.Enter("fg\n", `s/a/b/\n`)
			c.Enter("a2\n", "b2\n")
		}
		c.Enter(ctrlD, "READY0>")

		// One that never wants the terminal stops and goes on too.
		c.Enter(launch+"sh -c 'echo $$ >pid; echo $((6*7)); exec sleep 99'\n", "42\n")
		c.Enter(ctrlZ, `(?s)Stopped.*READY148>`)
		pid := c.Pid("pid")
		c.Eventually("it has stopped", func() bool { return rig.State(pid) == "T" })
		c.Enter("bg\n", rig.Prompt)
		c.Eventually("it runs again", func() bool { return rig.State(pid) == "S" })
		c.Enter("kill %%; wait %%\n", "READY143>")
	})
}

func TestReadingInTheBackgroundStops(t *testing.T) {
	eachLauncher(t, func(c *rig.Terminal, launch string) {
		c.Enter("set -b; "+launch+"sed s/a/b/ &\n", "Stopped.*\n")
		c.Enter("fg\n", `s/a/b/\n`)
		c.Enter("a\n", "\nb\n")
		c.Enter(ctrlD, "READY0>")
	})
}

func TestPagerKeepsTheTerminal(t *testing.T) {
	eachLauncher(t, func(c *rig.Terminal, launch string) {
		rig.Need(c, "less")
		c.Enter(launch+"seq 1000000 | TERM=xterm less\n", "\n23\n")
		c.Enter(" ", "\n46\n")
		c.Enter("q", rig.Prompt)

		// The command asks for the terminal first, and its neighbour afterwards.
		// Behind a script, the shell may see the whole job stop before we can act.
		if launch == "./script " {
			return
		}
		c.Enter(launch+"sh -c 'read a; echo $a; exec sleep 99' | { read a; echo got $a; read b </dev/tty; echo then $b; }\none\n", "got one\n")
		c.Enter("two\n", "then two\n")
		c.Enter(ctrlC, rig.Prompt)
	})
}

func TestTheWholeJobGetsTheTerminalUnasked(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		const inFront = `sh -c 'until [ $(cut -d" " -f8 /proc/$$/stat) = $$ ]; do sleep 0.01; done; echo $((6*7))'`
		b.Terminal().Enter("gosandbox run -- "+inFront+"\n", "42\n")
	})
}

func TestShellInside(t *testing.T) {
	eachLauncher(t, func(c *rig.Terminal, launch string) {
		c.Enter(launch+"env PS1='IN''NER>' bash --norc --noediting -i\n", "INNER>")
		c.Enter("sed s/a/b/\na\n", "\nb\n")
		c.Enter(ctrlZ, `(?s)Stopped.*INNER>`)
		c.Enter("echo a >/dev/stdout; cat <(echo b) >/dev/tty\n", "\na\nb\nINNER>")
		c.Enter("kill -9 $$\n", "READY137>")
		c.Enter("echo $((6*7))\n", "42\n")
	})
}
