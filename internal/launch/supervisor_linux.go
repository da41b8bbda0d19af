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
	"gosandbox/internal/spec"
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

func newSupervisor(ahead headStart) (s *supervisor, err error) {
	confine.Inherited()
	if err := checkRoom(); err != nil {
		return nil, err
	}
	env.Wipe()
	s = &supervisor{host: ahead.look()}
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

// leastRoom is descriptors enough to launch, to answer a joiner if only to refuse
// it, and for the runtime's poller, without which it crashes at its first timer.
const leastRoom = 30

func checkRoom() error {
	var limit unix.Rlimit
	lowest, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Close(lowest), unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	}
	if err != nil || uint64(lowest+leastRoom) > limit.Cur {
		return &spec.Problem{Cause: fmt.Sprintf("too many open files: the supervisor needs room for %d more", leastRoom), Remedy: "raise ulimit -n"}
	}
	return nil
}

func (*supervisor) ownCommand(r Request) command {
	return command{fds: passed(r.Spec, func(fd int) int { return fd }), inherit: confine.Inherited()}
}

const queuedBytes = unix.TIOCINQ
