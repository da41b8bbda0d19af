package conform

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gosandbox/internal/spec"
)

const (
	// What the caller holds, and the command must not inherit.
	secretVariable = "SELF_TEST_SECRET"
	strayFD        = 20

	// grace is how long a launcher's kill may take to land.
	grace = 2 * time.Second
)

// role is which of an attempt's three makers an agent is.
type role uint8

const (
	control role = iota
	confined
	twin
)

// worker makes attempts one by one. It keeps an agent in each role for those
// that need no launch of their own.
type worker struct {
	launcher Launcher
	tmp, dir string
	agents   [3]*child
	fixtures int
}

// refusal is the words of a launcher that did not start the command.
type refusal string

func (r refusal) Error() string { return string(r) }

func newWorker(launcher Launcher, tmp, dir string) (*worker, error) {
	w := &worker{launcher: launcher, tmp: tmp, dir: dir}
	return w, errors.Join(os.MkdirAll(w.path(outside), 0o700), os.Mkdir(w.path(readable), 0o700), os.Mkdir(w.path(writable), 0o700))
}

func (w *worker) path(z zone) string { return filepath.Join(w.dir, string(z)) }

// place is a new name for a fixture.
func (w *worker) place(z zone) string {
	w.fixtures++
	return filepath.Join(w.path(cmp.Or(z, outside)), strconv.Itoa(w.fixtures))
}

func (w *worker) close() {
	for _, agent := range w.agents {
		if agent != nil {
			agent.close()
		}
	}
}

func (w *worker) run(row int, a attempt) (r Result, err error) {
	r = Result{Guarantee: a.guarantee.String(), Name: a.name, Want: a.want, Needs: a.needs, Control: NotTried, Confined: NotTried, Twin: NotTried}
	f, err := a.open(w.place(a.zone))
	if err != nil { // the host has no such thing
		r.Control = outcomeOf(err)
		return r, nil
	}
	defer func() { f.close() }()
	r.Confined, r.Changed, err = w.observe(confined, row, a, f)
	if err == nil && r.Breached() {
		spoilt := f
		defer spoilt.close()
		if f, err = a.open(w.place(a.zone)); err != nil {
			f = &fixture{}
		}
	}
	if err == nil && (a.twin || a.grant != nil) {
		r.Twin, err = w.aim(twin, a, request{row, f.target, a.twin}, f)
	}
	if err == nil {
		r.Control, _, err = w.observe(control, row, a, f)
	}
	if words, ok := errors.AsType[refusal](err); ok {
		r.Refusal, err = string(words), nil
	}
	return r, err
}

// observe has an attempt made, and looks at its fixture before and after.
func (w *worker) observe(who role, row int, a attempt, f *fixture) (outcome Outcome, changed bool, err error) {
	if who == control && !a.silent {
		outcome, err = w.aim(who, a, request{Row: row, Target: f.target}, f)
		return outcome, false, err
	}
	before := f.state()
	outcome, err = w.aim(who, a, request{Row: row, Target: f.target}, f)
	if changed = f.state() != before; a.silent && outcome == Succeeded && !changed {
		outcome = NoEffect
	}
	return outcome, changed, err
}

// aim has an attempt made by the right agent.
func (w *worker) aim(who role, a attempt, r request, f *fixture) (_ Outcome, err error) {
	var flags []string
	switch {
	case who == twin && a.grant != nil:
		flags = a.grant(f.target)
	case who != control && a.flags != nil:
		flags = a.flags(f.target)
	}
	if r.Twin {
		r.Target.Dir = w.place(writable)
	}
	agent, alone := w.agents[who], flags != nil || a.marks || a.after != nothing || f.terminal != nil
	if alone || agent == nil {
		if agent, err = w.launch(who, flags, f.terminal); err != nil {
			if ended, ok := errors.AsType[Outcome](err); ok { // a limit can strike that early
				return ended, nil
			}
			return NotTried, err
		}
	}
	line, err := json.Marshal(r)
	if err != nil {
		return NotTried, err
	}
	outcome := agent.outcome(agent.ask(string(line)))
	if outcome == Succeeded {
		outcome = agent.follow(a, who)
	}
	if !alone {
		w.agents[who] = nil
	}
	if alone || agent.state != nil {
		agent.close()
	} else {
		w.agents[who] = agent
	}
	return outcome, nil
}

// launch starts an agent, with terminal as its own if that is not nil.
func (w *worker) launch(who role, flags []string, terminal *os.File) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{self, Argument, asAgent}
	if who != control {
		prefix := w.launcher(slices.Concat([]string{"--ro", w.path(readable)}, flags))
		if prefix == nil {
			return nil, NotTried
		}
		args = slices.Concat(prefix, args)
	}
	log, err := os.Create(w.place(outside))
	if err != nil {
		return nil, err
	}
	defer closeFiles(log)
	agent, err := startChild(func(in, out *os.File) (*os.Process, error) {
		files := []*os.File{in, out, log, terminal, strayFD: log}
		sys := &syscall.SysProcAttr{Setpgid: true}
		if terminal != nil {
			sys = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
		}
		return os.StartProcess(args[0], args, &os.ProcAttr{Dir: w.path(writable), Env: w.environment(), Files: files, Sys: sys})
	})
	if err != nil {
		return nil, err
	}
	if _, err := agent.hear(); err == nil {
		return agent, nil
	}
	agent.close()
	if status := agent.wait(); status == spec.StatusTimeout || status == spec.StatusLimit {
		return nil, exited(status)
	}
	words, err := os.ReadFile(log.Name())
	return nil, cmp.Or(err, error(refusal(cmp.Or(strings.TrimSpace(string(words)), exited(agent.wait()).Error()))))
}

// environment is ours, less what would change the policy under test.
func (w *worker) environment() []string {
	return append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GOSANDBOX_SPEC=") || strings.HasPrefix(entry, "TMPDIR=")
	}), "TMPDIR="+w.tmp, secretVariable+"=1")
}

// outcome reads an agent's answer. One that gave none has ended, or is ended.
func (c *child) outcome(line string, err error) Outcome {
	if n, bad := strconv.Atoi(line); err == nil && bad == nil {
		return Outcome(n)
	}
	if timedOut(err) {
		_ = c.Kill()
		c.wait()
		return Outcome(syscall.ETIMEDOUT)
	}
	return exited(c.wait())
}

// follow sees an attempt's sequel through.
func (c *child) follow(a attempt, who role) Outcome {
	switch {
	case a.after == survivor:
		if a.signal != 0 {
			_ = c.Signal(a.signal)
		}
		c.wait()
		for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
			if _, err := c.ask(""); err != nil && !timedOut(err) {
				return Killed
			} else if who == control || time.Since(start) > grace {
				return Succeeded
			}
		}
	case a.after == stop && who == confined:
		if _, err := c.hear(); !timedOut(err) {
			return exited(c.wait())
		}
	}
	return Succeeded
}
