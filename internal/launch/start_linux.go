//go:build !seatbelt

package launch

import (
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/answer"
	"gosandbox/internal/confine"
	"gosandbox/internal/filter"
	"gosandbox/internal/group"
	"gosandbox/internal/memory"
	"gosandbox/internal/spec"
)

// mechanisms is the part of a call that only this system has.
type mechanisms struct{ files spec.Files }

// plan works out how this system holds the spec.
func (c *call) plan() (err error) {
	if c.Spec.NoCaps {
		c.host.Caps &^= confine.RootsOwn
	}
	c.files, err = c.Spec.Files()
	return err
}

// prepare readies the call for a command that will get fds.
func (c *call) prepare(fds []spec.PassFD) error {
	if err := c.fitEnclosing(); err != nil {
		return err
	}
	return c.observe(fds)
}

func (c *call) spawn(cmd command, stopped func(unix.Signal)) (*group.Child, error) {
	child, actions, err := c.confined(cmd)
	if err != nil {
		return nil, err
	}
	rules := child.Sandbox.Ruleset
	defer rules.Close()
	if err := c.plant(rules); err != nil {
		return nil, err
	}
	started, err := c.tree.Start(child, actions, stopped)
	if err != nil {
		return nil, c.diagnose(err)
	}
	return started, nil
}

// confined describes the child, all but its filter and its group.
func (c *call) confined(cmd command) (*confine.Child, *filter.Actions, error) {
	s := c.Spec
	box := &confine.Sandbox{Caps: confine.CapsOf(c.host), Cgroup: -1, Shield: c.outer == nil}
	child := &confine.Child{Program: s.Program, Env: c.environment(), Dir: s.Dir, FDs: cmd.fds, Inherit: cmd.inherit, Sandbox: box}
	for level := c; level != nil; level = level.holder {
		box.Cgroup = max(box.Cgroup, level.bound.Procs())
		box.Rlimits = append(box.Rlimits, rlimits(level.bound)...)
	}
	if size := uint64(s.Limits.MaxFileSize); size > 0 {
		// With the signal ignored the write fails, and the command can say so.
		box.Rlimits = append(box.Rlimits, confine.Rlimit{Resource: unix.RLIMIT_FSIZE, Cur: size, Max: size})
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
	if box.Ruleset, err = confine.NewRuleset(c.host, s, c.files.Rules, cmd.fds); err != nil {
		return nil, nil, err
	}
	return child, answer.Actions(c.host, s, box.Ruleset.Devices), nil
}

func rlimits(b *memory.Bound) (all []confine.Rlimit) {
	for _, limit := range b.Rlimits() {
		all = append(all, confine.Rlimit(limit))
	}
	return all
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

// fitEnclosing refuses what cannot be had inside a run. Nothing can be mounted
// there, but the carve-outs of the runs around us are in force already.
func (c *call) fitEnclosing() error {
	outer := c.enclosing
	if outer == nil {
		return nil
	}
	if broker := c.Spec.Network.Broker; broker != "" && broker != outer.Spec.Network.Broker {
		return &spec.Problem{Cause: "--broker cannot be used inside a sandbox", Remedy: "give it to the outer run"}
	}
	for _, m := range c.files.Mounts {
		held := slices.ContainsFunc(outer.Mounts, func(o spec.Grant) bool { return o.Path == m.Path && o.Access == m.Access })
		switch {
		case m.Access == spec.Tmpfs && held && c.joined:
			c.files.Rules = append(c.files.Rules, spec.Grant{Path: m.Path, Access: spec.Write, Origin: spec.Run})
		case m.Access == spec.Tmpfs || m.Access != spec.Write && !held:
			return noCarveOuts(m, "nothing can be mounted inside a sandbox", "give the rule to the outer run")
		}
	}
	c.files.Mounts = outer.Mounts
	return nil
}
