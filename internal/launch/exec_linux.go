//go:build !seatbelt

package launch

import (
	"fmt"
	"slices"

	"gosandbox/internal/answer"
	"gosandbox/internal/confine"
	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/memory"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// execInPlace confines this process and becomes the command. It returns only if
// that failed.
func execInPlace(r Request) error {
	c, child, err := unsupervised(r)
	if err != nil {
		return err
	}
	for _, path := range c.rules.Pinned() {
		if !spec.Within(r.Spec.Dir, path) { // the command holds those itself
			r.Say(spec.Quote(path) + " is on 9p or FUSE, where a grant may be lost under --exec; if it is denied, leave out --exec")
			break
		}
	}
	var handOver func(listener int) error
	if child.Sandbox.Listen {
		send, err := egress.HandOver(r.Spec.Network)
		if err != nil {
			return err
		}
		handOver = func(listener int) error { return send(listener, wire.Encode(r.Spec)) }
	}
	return c.diagnose(child.Exec(handOver))
}

// unsupervised prepares a command that nobody will watch.
func unsupervised(r Request) (c *call, child *confine.Child, err error) {
	c = &call{Request: r, supervisor: &supervisor{host: r.ahead.look()}}
	if err := c.host.Holds(false); err != nil {
		return nil, nil, err
	}
	if err := checkFDs(c); err != nil {
		return nil, nil, err
	}
	if err := c.begin(); err != nil {
		return nil, nil, err
	}
	if c.bound, err = memory.Open(r.Spec.Limits, true); err != nil {
		return nil, nil, err
	}
	if c.bound != nil && c.bound.Choice().Note != "" {
		r.Say(c.bound.Choice().Note)
	}
	child, actions, err := c.confined(c.ownCommand(r))
	if err != nil {
		return nil, nil, err
	}
	exceptions := answer.Unsupervised(actions, c.host, r.Spec)
	box := child.Sandbox
	box.Filter, box.Listen, box.Shield = actions.Program(exceptions...), slices.Contains(actions[:], filter.Trap), false
	child.Group.DieWithParent = r.Spec.DieWithParent
	if box.Listen && !c.host.ReadsStrangers() {
		return nil, nil, &spec.Problem{
			Cause:  fmt.Sprintf("the broker cannot read the command's calls: kernel.yama.ptrace_scope is %d", c.host.Yama),
			Remedy: "leave out --exec",
		}
	}
	return c, child, checkSockets(r.Spec, actions[filter.Address])
}

// checkSockets refuses a --unix that nobody would honour, given what a connect gets.
func checkSockets(s *spec.Spec, connect filter.Action) error {
	for _, name := range s.Network.Unix {
		var cause string
		switch {
		case connect.Errno() != 0:
			cause = "--unix needs a supervisor inside a sandbox, and below Landlock ABI 9"
		case connect == filter.Allow && name[0] == '@' && s.Waived&spec.GuaranteeSockets == 0:
			cause = "--unix " + spec.Quote(name) + " needs a supervisor, as Landlock cannot tell abstract sockets apart"
		default:
			continue
		}
		return &spec.Problem{Cause: cause, Remedy: "leave out --exec"}
	}
	return nil
}

// Adopt is how a broker answers the socket calls of a run under --exec.
func Adopt(listener int, policy []byte, gate egress.Gate) { answer.Adopt(listener, policy, gate) }
