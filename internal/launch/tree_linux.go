//go:build !seatbelt

package launch

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/answer"
	"gosandbox/internal/confine"
	"gosandbox/internal/filter"
	"gosandbox/internal/group"
	"gosandbox/internal/spec"
)

// tree is a call's processes, and the way to start the first.
type tree interface {
	processes
	Start(child *confine.Child, actions *filter.Actions, stopped func(unix.Signal)) (*group.Child, error)
}

// plant makes the call's tree, under rules, which are nil for a holder.
func (c *call) plant(rules *confine.Ruleset) error {
	p := answer.Policy{Spec: c.Spec, Tmp: c.tmp, Home: c.home, Mounts: c.files.Mounts, Holder: rules == nil}
	if c.outer != nil {
		if rules != nil {
			p.Writable = rules.Writable()
		}
		return c.plantNested(p)
	}
	t := &ownTree{call: c, rules: rules, served: make(chan struct{})}
	if c.holder != nil {
		t.domain = c.holder.tree.(*ownTree).domain.Nest(p)
	} else {
		var err error
		if t.domain, err = answer.NewDomain(c.host, group.NewCall(c.reaper), c.dirs, p); err != nil {
			return err
		}
	}
	t.Scope, c.tree = t.domain.Scope, t
	return nil
}

// keepLowerLimits stops a call's resource limits from raising a joiner's.
func keepLowerLimits(child *confine.Child) {
	box := child.Sandbox
	for _, inherited := range child.Inherit.Rlimits {
		if slices.ContainsFunc(box.Rlimits, func(l spec.Rlimit) bool { return l.Resource == inherited.Resource }) {
			box.Rlimits = slices.Insert(box.Rlimits, 0, inherited)
		}
	}
}

// ownTree is processes whose calls we answer.
type ownTree struct {
	*group.Scope
	call     *call
	domain   *answer.Domain
	rules    *confine.Ruleset
	served   chan struct{} // closed when the last has gone
	finished sync.Once
	shared   int // the group, if it is the one that members share
}

func (t *ownTree) Start(child *confine.Child, actions *filter.Actions, stopped func(unix.Signal)) (*group.Child, error) {
	trapping, watcher := actions, t.call.observer()
	if watcher != nil {
		trapping = answer.Observed(actions)
	}
	keepLowerLimits(child)
	child.Sandbox.Filter, child.Sandbox.Listen = trapping.Program(), true
	started := confine.Started{Listener: -1}
	fork := func(g confine.Group) (_ int, err error) {
		child.Group = g
		started, err = child.Start()
		return started.Pid, err
	}
	first, err := t.call.reaper.Start(func() (int, error) {
		// Only a group can be killed at a stroke, so a member with limits has its own.
		if t.call.holder == nil || t.call.limited() {
			return t.Lead(func(arm []int) (int, error) {
				return fork(confine.Group{Lead: true, Session: t.call.Spec.NewSession, Arm: arm})
			})
		}
		return t.Join(confine.Anchor, func(shared int, mark uint64) (int, error) {
			t.shared = shared
			return fork(confine.Group{Join: shared, Mark: mark})
		})
	}, stopped)
	t.domain.SetWritable(t.rules.Writable()) // late, as it waits for the rules
	t.call.listener, t.call.answering = started.Listener, func() {
		defer close(t.served)
		if started.Listener >= 0 {
			t.domain.Serve(started, actions, watcher)
		}
	}
	if err != nil {
		t.call.serve()
	}
	return first, err
}

func (t *ownTree) Reaped() time.Duration { return t.Usage.CPU() }
func (t *ownTree) Peak() int64           { return t.Usage.Peak() }
func (t *ownTree) SharedMemory() []int   { return t.domain.SharedMemory() }
func (t *ownTree) Detach()               {}

func (t *ownTree) End() {
	t.Scope.End()
	t.finished.Do(t.domain.Finish)
}

// Settle lets the launchers inside stop before we do. A holder's are its joiners.
func (t *ownTree) Settle(job int) {
	switch {
	case !t.domain.HasNested():
	case t.rules == nil:
		group.Settle(job, nil)
	default:
		group.Settle(job, t.Scope)
	}
}

func (t *ownTree) Release() {
	<-t.served
	t.domain.Close()
	t.rules.Unpin()
}

func (t *ownTree) Member(pid int) (int, func(unix.Signal)) {
	if t.shared != 0 {
		pid = t.shared
	}
	return pid, func(sig unix.Signal) { t.SignalGroup(pid, sig) }
}

// nestedTree is processes whose calls the supervisor of an outer run answers.
type nestedTree struct {
	*answer.Outer
	call *call
	used *group.Usage
	// members is a holder's: the usage of each member, by its process group.
	members *sync.Map
}

func (c *call) plantNested(p answer.Policy) (err error) {
	t, within := &nestedTree{Outer: c.outer, call: c, used: &c.usage}, uint64(0)
	if p.Holder {
		t.members, c.reaper.Account = new(sync.Map), t.account
	} else if c.holder != nil {
		t.members, t.used, within = c.holder.tree.(*nestedTree).members, c.usage.Part(), c.outer.Ticket
		if t.Outer, err = answer.DialOuter(); t.Outer == nil {
			return cmp.Or(err, group.ErrEnded)
		}
	}
	c.tree = t
	return t.Enter(p, within)
}

// account charges a process to its member, and the driver's to nobody.
func (t *nestedTree) account(pid int) *group.Usage {
	id, _ := unix.Getpgid(pid)
	if used, ok := t.members.Load(id); ok {
		return used.(*group.Usage)
	}
	return nil
}

func (t *nestedTree) Start(child *confine.Child, actions *filter.Actions, stopped func(unix.Signal)) (*group.Child, error) {
	keepLowerLimits(child)
	child.Sandbox.Filter = answer.Nested(actions).Program()
	child.Group = confine.Group{Lead: true, Session: t.call.Spec.NewSession, Ticket: t.Ticket}
	return t.call.reaper.Start(func() (int, error) {
		started, err := child.Start()
		if t.members != nil && err == nil {
			t.members.Store(started.Pid, t.used)
		}
		return started.Pid, err
	}, stopped)
}

func (t *nestedTree) Reaped() time.Duration { return t.used.CPU() }
func (t *nestedTree) Peak() int64           { return t.used.Peak() }
func (t *nestedTree) Kill()                 { t.Outer.End() }

// End reaps meanwhile, since the orphans are ours and the supervisor waits for them.
func (t *nestedTree) End() {
	t.call.reaper.Background()
	t.Outer.End()
}

func (t *nestedTree) Settle(job int) {
	if t.members != nil {
		group.Settle(job, nil)
	}
}

func (t *nestedTree) Release() {
	t.Close()
	// A member's orphans may outlast it, so a group is dropped once it is empty.
	for id := range t.members.Range {
		if _, err := unix.Getpriority(unix.PRIO_PGRP, id.(int)); err == unix.ESRCH {
			t.members.Delete(id)
		}
	}
}

func (t *nestedTree) Member(pid int) (int, func(unix.Signal)) { return pid, t.Signal }
