//go:build darwin || seatbelt

package launch

import (
	"errors"

	"golang.org/x/sys/unix"

	"gosandbox/internal/darwin"
	"gosandbox/internal/egress"
	"gosandbox/internal/env"
	"gosandbox/internal/group"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// supervisor is this process, as the parent of commands.
type supervisor struct {
	reaper  *group.Leaders
	inherit inheritance
}

// headStart is empty, as a profile is quickly written.
type headStart struct{}

func (*headStart) begin(*spec.Spec) {}

func newSupervisor(headStart) (*supervisor, error) {
	env.Wipe()
	return &supervisor{group.NewLeaders(), inheritance{Ignored: ignoredSignals()}}, nil
}

func (s *supervisor) ownCommand(r Request) command {
	return command{fds: passed(r.Spec, func(fd int) int { return fd }), inherit: s.inherit}
}

// observation is empty, as --explain is refused.
type observation struct{}

func (observation) explanation() string { return "" }

// execInPlace is refused too.
func execInPlace(r Request) error { return darwin.Check(r.Spec) }

// Adopt drops what a run under --exec hands to a broker, as only Linux has those.
func Adopt(listener int, _ []byte, _ egress.Gate) { _ = unix.Close(listener) }

// Probe says whether a run would start. It finds that out by applying the run's
// profile, and creates nothing that lasts.
func Probe(r Request) *probe.Report {
	s := r.Spec
	try := func(s spec.Spec) error {
		c := &call{Request: r}
		s.StatusFD, c.Spec = -1, &s
		supervisor, err := newSupervisor(r.ahead)
		if err == nil {
			err = supervisor.open(c)
		}
		if err == nil {
			err = c.rehearse()
			c.tree.End()
		}
		c.bound.Close()
		return errors.Join(err, c.removeDirs())
	}
	var unapplied error
	refusal := try(*s)
	if refusal != nil {
		unapplied = try(spec.Spec{Dir: "/"})
	}
	return probe.Seatbelt(s, refusal, unapplied)
}
