//go:build !seatbelt

package launch

import (
	"errors"

	"golang.org/x/sys/unix"

	"gosandbox/internal/confine"
	"gosandbox/internal/group"
	"gosandbox/internal/spec"
)

// inheritance is what a member takes from its joiner and not from the holder.
type inheritance = confine.Inheritance

func bequest() inheritance { return confine.Portable() }

// joinRun joins the run that we are inside.
func joinRun(j Joiner) (Result, error) {
	s, err := newSupervisor(headStart{})
	if err != nil || s.enclosing == nil {
		return Result{}, &spec.Problem{
			Cause:  "there is no call to join: " + spec.CallVar + " is not set, and this is not inside a run",
			Remedy: "start the caller with gosandbox call-hold -- DRIVER, or name a call with --call HANDLE",
		}
	}
	c := &call{Request: Request{Caller: j.Caller, Say: j.Say}, joined: true, tmp: s.enclosing.Tmp, home: s.enclosing.Home}
	if c.Spec, err = s.enclosing.Spec.Narrow(j.Args, j.Caller); err != nil {
		return Result{}, err
	}
	if c.Spec.DryRun != spec.NoDryRun {
		return Result{}, j.DryRun(c.Spec)
	}
	return s.run(c)
}

// vet makes a holder's tree, having seen that a member could start.
func (h *holder) vet() error {
	if err := h.rehearse(); err != nil {
		return err
	}
	return h.plant(nil)
}

func (h *holder) startDriver(program spec.Program, env []string, stopped func(unix.Signal)) (*group.Child, error) {
	driver := confine.Child{Program: program, Env: env, Dir: h.Spec.Dir, Inherit: confine.Inherited(), Group: confine.Group{Lead: true}}
	start := func() (int, error) {
		started, err := driver.Start()
		return started.Pid, err
	}
	child, err := h.reaper.Start(start, stopped)
	if failed, ok := errors.AsType[*confine.StepError](err); ok && failed.Step != confine.StepExec && failed.Errno == unix.EPERM {
		driver.Group.Lead = false // we are in a member, or under --lock-group
		child, err = h.reaper.Start(start, stopped)
	}
	if failed, ok := errors.AsType[*confine.StepError](err); ok && failed.Step == confine.StepExec {
		err = &spec.Problem{Cause: failed.Error(), Status: spec.StatusNotExecutable}
	}
	return child, err
}
