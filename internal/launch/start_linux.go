//go:build !seatbelt

package launch

import (
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/answer"
	"gosandbox/internal/confine"
	"gosandbox/internal/filter"
	"gosandbox/internal/group"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// mechanisms is the part of a call that only this system has.
type mechanisms struct {
	files spec.Files
	rules *confine.Ruleset

	listener  int
	answering func() // nil unless the command's calls are ours to answer
}

// headStart is what a launch begins while its spec is still being resolved.
type headStart struct {
	host  *probe.Host
	rules *confine.Ruleset
}

func (a *headStart) begin(s *spec.Spec) {
	if s.DryRun == spec.NoDryRun {
		confine.Inherited() // which lowers our limit on descriptors for a moment
		a.host = probe.Look()
		a.rules = confine.BeginRuleset(a.host, s)
	}
}

// look is the host, which is asked only once.
func (a headStart) look() *probe.Host {
	if a.host == nil {
		return probe.Look()
	}
	return a.host
}

// begin starts on the ruleset, which is then made beside the rest of the launch.
func (c *call) begin() (err error) {
	if c.Spec.NoCaps {
		c.host.Caps &^= confine.RootsOwn
	}
	if c.files, err = c.Spec.Files(); err == nil {
		c.rules, err = confine.NewRuleset(c.host, c.Spec, c.files.Rules, c.ahead.rules)
	}
	return err
}

// drop frees what begin made, if no command will need it.
func (m *mechanisms) drop() {
	if m.rules != nil {
		m.rules.Close()
		m.rules.Unpin()
	}
}

// plan takes in the private directories, and the run that we are inside.
func (c *call) plan() (err error) {
	if c.dirs != nil {
		if c.rules.Add(c.dirs.Grants()...); len(c.files.Mounts) > 0 {
			c.files, err = c.Spec.Files() // they may lie under a mask
		}
	}
	if err != nil || c.enclosing == nil {
		return err
	}
	return c.fitEnclosing()
}

// prepare readies the call for a command that will get fds.
func (c *call) prepare(fds []spec.PassFD) error { return c.observe(fds) }

func (c *call) spawn(cmd command, stopped func(unix.Signal)) (*group.Child, error) {
	child, actions, err := c.confined(cmd)
	if err != nil {
		return nil, err
	}
	defer c.rules.Close()
	if err := c.plant(c.rules); err != nil {
		return nil, err
	}
	started, err := c.tree.Start(child, actions, stopped)
	if err != nil {
		return nil, c.diagnose(err)
	}
	return started, nil
}

// serve starts answering the command's calls.
func (c *call) serve() {
	if c.answering != nil {
		go c.answering()
	}
	if c.holder == nil {
		time.AfterFunc(settledAfter, shed)
	}
}

// endsAtOnce waits a moment for a command with no limits to end, unless it makes
// a call that we must answer. A short one is thus spared the threads that serve it.
func (c *call) endsAtOnce(child *group.Child) bool {
	if c.answering == nil || c.limited() {
		return false
	}
	pidfd, err := unix.PidfdOpen(child.Pid, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(pidfd) }()
	if c.dirs != nil {
		c.dirs.Sweep(func() bool { return true })
	}
	events := []unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}, {Fd: int32(c.listener), Events: unix.POLLIN}}
	if _, _ = unix.Poll(events, 1); events[1].Revents == unix.POLLHUP {
		_ = c.removeDirs() // every process is on its way out; close reports a failure
		_, _ = unix.Poll(events[:1], 1)
	}
	return events[0].Revents != 0
}

// confined describes the child, all but its filter and its group.
func (c *call) confined(cmd command) (*confine.Child, *filter.Actions, error) {
	s := c.Spec
	box := &confine.Sandbox{Ruleset: c.rules, Caps: confine.CapsOf(c.host), Cgroup: -1, Rlimits: c.rlimits(), Shield: c.outer == nil}
	child := &confine.Child{Program: s.Program, Env: c.environment(), Dir: s.Dir, FDs: cmd.fds, Inherit: cmd.inherit, Sandbox: box}
	for level := c; level != nil; level = level.holder {
		box.Cgroup = max(box.Cgroup, level.bound.Procs())
	}
	if s.Limits.MaxFileSize > 0 { // so that the write fails, and the command can say so
		child.Inherit.Ignored |= 1 << (unix.SIGXFSZ - 1)
	}
	var err error
	if box.Extra, err = denials(s.DenySyscalls); err != nil {
		return nil, nil, err
	}
	for _, compiled := range s.Seccomp {
		box.Extra = append(box.Extra, filter.Decode(compiled))
	}
	if c.enclosing == nil {
		if box.View, err = confine.NewView(c.host, c.files.Mounts, cmd.fds); err != nil {
			return nil, nil, err
		}
	}
	c.rules.AddStreams(cmd.fds)
	return child, answer.Actions(c.host, s, c.rules.Devices()), nil
}

// denials is the filter for --deny-syscall, if that was given.
func denials(names []string) ([][]unix.SockFilter, error) {
	var exceptions []filter.Exception
	for _, name := range names {
		number, known := filter.Number(filter.Name(name))
		switch {
		case name == "execveat":
			return nil, &spec.Problem{Cause: "--deny-syscall execveat: the command itself is started with it", Remedy: "deny execve, which programs use"}
		case known:
			exceptions = append(exceptions, filter.Exception{Number: number, Action: filter.Refuse(unix.EPERM)})
		case !filter.Elsewhere(name):
			p := &spec.Problem{Cause: "--deny-syscall " + spec.Quote(name) + ": no such system call", Remedy: "syscalls(2) lists them"}
			if nearest := spec.Nearest(name, filter.Names()); nearest != "" {
				p.Remedy = "did you mean " + nearest + "?"
			}
			return nil, p
		}
	}
	if exceptions == nil {
		return nil, nil
	}
	return [][]unix.SockFilter{filter.Only(exceptions...)}, nil
}
