package launch

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/env"
	"gosandbox/internal/group"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// command is what a command takes from whoever asked for it.
type command struct {
	fds     []spec.PassFD
	inherit inheritance
}

// passed lists a command's descriptors. ours is our number for one of the caller's.
func passed(s *spec.Spec, ours func(int) int) (fds []spec.PassFD) {
	for stream := range 3 {
		if !slices.ContainsFunc(s.PassFDs, func(fd spec.PassFD) bool { return fd.To == stream }) {
			fds = append(fds, spec.PassFD{From: ours(stream), To: stream})
		}
	}
	for _, fd := range s.PassFDs {
		fds = append(fds, spec.PassFD{From: ours(fd.From), To: fd.To})
	}
	return fds
}

// start confines a command and starts it. stopped is told whenever it stops.
func (c *call) start(cmd command, stopped func(unix.Signal)) (*group.Child, error) {
	err := c.prepare(cmd.fds)
	if err != nil {
		return nil, err
	}
	var ends []int
	if cmd.fds, ends, err = c.meter(cmd.fds); err != nil {
		return nil, fmt.Errorf("cannot meter the output: %w", err)
	}
	defer wire.CloseAll(ends)
	for _, p := range c.pumps {
		go p.run(c.output)
	}
	started, err := c.spawn(cmd, stopped)
	if err != nil {
		return nil, err
	}
	report(c.Spec.StatusFD, startEvent{"start", started.Pid})
	if c.Started != nil {
		c.Started(started.Pid)
	}
	return started, nil
}

// environment is the command's, with any more entries of our own.
func (c *call) environment(private ...string) []string {
	if home := c.Spec.Home + c.home; home != "" { // only one of them is set
		private = append(private, "HOME="+home)
	}
	if c.tmp != "" {
		private = append(private, "TMPDIR="+c.tmp)
	}
	return env.Build(c.Spec.Env, c.Caller.Env, private...)
}

// rlimits is the resource limits that the call, and its holder, put on the command.
func (c *call) rlimits() (limits []spec.Rlimit) {
	for level := c; level != nil; level = level.holder {
		limits = append(limits, level.bound.Rlimits()...)
	}
	if size := uint64(c.Spec.Limits.MaxFileSize); size > 0 {
		limits = append(limits, spec.Rlimit{Resource: unix.RLIMIT_FSIZE, Cur: size, Max: size})
	}
	return limits
}
