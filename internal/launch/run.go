// Package launch is the supervisor: it wires the mechanisms together, in order.
package launch

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/group"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// Request is a launch, and who asked for it.
type Request struct {
	Spec   *spec.Spec
	Caller spec.Caller
	// Say gives the user a line that is not an error.
	Say func(line string)
	// Started, if set, is told the command's pid.
	Started func(pid int)

	ahead headStart
}

// NewRequest resolves a subcommand's arguments, for one launch. The slowest part
// of that starts meanwhile, on another thread.
func NewRequest(mode spec.Mode, args []string, c spec.Caller, say func(line string)) (r Request, err error) {
	r.Caller, r.Say = c, say
	r.Spec, err = spec.ParseAhead(mode, args, c, r.ahead.begin)
	return r, err
}

// Run runs a command to its end, and ends all that it started.
func Run(r Request) (Result, error) {
	if r.Spec.Exec {
		return Result{}, execInPlace(r)
	}
	s, err := newSupervisor(r.ahead)
	if err != nil {
		return Result{}, err
	}
	return s.run(&call{Request: r})
}

// run is the life of a command that this process starts and waits for.
func (s *supervisor) run(c *call) (Result, error) {
	cmd := s.ownCommand(c.Request)
	err := s.open(c) // private directories, the tree, the limits
	attendant := group.Attend()
	var child *group.Child
	if err == nil {
		child, err = c.start(cmd, attendant.Stopped) // Landlock, seccomp, cgroup, exec
	}
	if err != nil {
		return c.abandon(err)
	}
	if !c.endsAtOnce(child) {
		attendant.Follow(c.job(child))
		release(cmd.fds, c.Spec.StatusFD)
		c.watch()
	}
	status := s.reaper.Wait(child)
	c.stop() // kills and reaps the rest
	hadTerminal := attendant.Finish()
	result := c.close(status)
	result.HadTerminal = hadTerminal
	return result, nil
}

// release drops our copies of the command's descriptors, so that whoever is at
// their other ends sees the command close them. We keep stderr to speak on.
func release(fds []spec.PassFD, keep int) {
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer wire.CloseAll([]int{null})
	for _, fd := range fds {
		if fd.From != unix.Stderr && fd.From != keep {
			_ = unix.Dup2(null, fd.From)
		}
	}
}
