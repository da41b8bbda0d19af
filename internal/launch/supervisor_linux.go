//go:build !seatbelt

package launch

import (
	"fmt"

	"golang.org/x/sys/unix"

	"gosandbox/internal/answer"
	"gosandbox/internal/confine"
	"gosandbox/internal/env"
	"gosandbox/internal/group"
	"gosandbox/internal/probe"
)

// supervisor is this process, as the parent of commands.
type supervisor struct {
	host   *probe.Host
	reaper *group.Reaper

	// These are set if we are inside a run, whose supervisor then does the answering.
	outer     *answer.Outer
	enclosing *answer.Policy
	usage     group.Usage
}

func newSupervisor() (s *supervisor, err error) {
	confine.Inherited()
	env.Wipe()
	s = &supervisor{host: probe.Look()}
	if s.outer, err = answer.DialOuter(); err == nil && s.outer != nil {
		s.enclosing, err = s.outer.Describe()
	}
	if err == nil {
		err = s.host.Holds(s.outer == nil)
	}
	if err == nil {
		s.reaper, err = group.NewReaper()
	}
	if err != nil {
		return nil, err
	}
	if s.outer != nil {
		s.reaper.Account = func(int) *group.Usage { return &s.usage }
	} else if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		// Inside a run we stay dumpable, for the outer supervisor to read.
		return nil, fmt.Errorf("cannot shield the supervisor: %w", err)
	}
	return s, nil
}

func (*supervisor) ownCommand(r Request) command {
	return command{passed(r.Spec, func(fd int) int { return fd }), confine.Inherited()}
}

const queuedBytes = unix.TIOCINQ

func pipe() (ends [2]int, err error) {
	err = unix.Pipe2(ends[:], unix.O_CLOEXEC)
	return ends, err
}
