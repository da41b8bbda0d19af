//go:build !seatbelt

package launch

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/answer"
	"gosandbox/internal/confine"
	"gosandbox/internal/egress"
	"gosandbox/internal/memory"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// Probe says what the host offers, and whether a run would start. It finds that
// out by taking every step but the exec, and creates nothing that lasts.
func Probe(r Request) *probe.Report {
	facts := probe.Facts{Host: probe.Look(), Spec: r.Spec}
	attempt := func(grants ...spec.Grant) error {
		bare := &spec.Spec{Dir: "/", Exec: r.Spec.Exec, Grants: grants}
		return try(Request{Spec: bare, Caller: r.Caller, Say: r.Say}, &facts.Nested)
	}
	facts.Refusal, facts.Supervisor = try(r, &facts.Nested), attempt()
	facts.CarveOuts = attempt(spec.Grant{Path: "/dev", Access: spec.Write, Origin: spec.User}, spec.Grant{Path: "/dev/zero", Origin: spec.User})

	limits := r.Spec.Limits
	limits.Memory = max(limits.Memory, 1)
	choice, err := memory.Plan(limits, r.Spec.Exec)
	facts.Limits, facts.LimitsError = choice.Mechanism()+": "+choice.Detail, err
	if choice.By != spec.ByCgroup {
		facts.LimitsHint = "for exact limits, and --cpus, " + memory.CgroupRemedy
	}
	return facts.Report()
}

func try(r Request, nested *bool) error {
	// The directories that a run would create first may not exist yet.
	copied := *r.Spec
	copied.Grants = slices.DeleteFunc(slices.Clone(copied.Grants), func(g spec.Grant) bool {
		_, err := os.Lstat(g.Path)
		return g.Access == spec.Write && errors.Is(err, os.ErrNotExist)
	})
	copied.StatusFD, r.Spec = -1, &copied
	if _, err := memory.Plan(copied.Limits, copied.Exec); err != nil {
		return err
	}
	copied.Limits = spec.Limits{}
	gate, err := egress.Dial(copied.Network)
	if err != nil {
		return err
	}
	_ = gate.Close()
	if copied.Exec {
		c, child, err := unsupervised(r)
		if err == nil && child.Sandbox.View != nil && !c.host.Capable(unix.CAP_SYS_ADMIN) {
			return c.diagnose(&confine.StepError{Step: confine.StepNamespace, Errno: unix.EINVAL})
		}
		if err != nil {
			return err
		}
		return c.stopShort(child)
	}
	s, err := newSupervisor(r.ahead)
	if err != nil {
		return err
	}
	c := &call{Request: r}
	if *nested, err = s.outer != nil, s.open(c); err == nil {
		err = c.rehearse()
	}
	return errors.Join(err, c.removeDirs())
}

// rehearse takes a child through all that would confine the call's command.
func (c *call) rehearse() error {
	child, actions, err := c.confined(command{})
	if err != nil {
		return err
	}
	if child.Sandbox.Listen = c.outer == nil; c.outer != nil {
		actions = answer.Nested(actions)
	}
	child.Sandbox.Filter = actions.Program()
	return c.stopShort(child)
}

func (c *call) stopShort(child *confine.Child) error {
	child.Program, child.Sandbox.Cgroup, child.Sandbox.Extra = spec.Program{}, -1, nil
	defer c.drop()
	started, err := child.Start()
	if started.Pid != 0 {
		_, _ = unix.Wait4(started.Pid, nil, unix.WALL, nil)
	}
	wire.CloseAll([]int{started.Listener, started.Root})
	return c.diagnose(err)
}
