package confine

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// Group says which process group a child enters. The zero value stays in ours.
type Group struct {
	Lead    bool // lead a new group
	Session bool // lead a new session, with no terminal
	// Arm is descriptors whose owner the new group becomes. The child does
	// this itself, so there is no moment at which it could outlive us.
	Arm []int
	// Ticket tells an outer supervisor which nested run the new group is for.
	Ticket uint64

	Join int    // or else enter this group,
	Mark uint64 // with this RLIMIT_LOCKS to tell it from the other members

	// DieWithParent is for Exec, where no supervisor can watch the parent.
	DieWithParent bool
}

func (g Group) enter(l *steps) {
	const name = "enter a process group"
	var ticketed uintptr
	if g.Ticket != 0 {
		ticketed = filter.ControlOp
	}
	switch {
	case g.Session:
		l.add(name, unix.SYS_SETSID, 0, 0, ticketed, uintptr(g.Ticket))
	case g.Lead:
		l.add(name, unix.SYS_SETPGID, 0, 0, ticketed, uintptr(g.Ticket))
	case g.Join != 0:
		l.setRlimit(spec.Rlimit{Resource: unix.RLIMIT_LOCKS, Cur: g.Mark, Max: g.Mark})
		l.add(name, unix.SYS_SETPGID, 0, uintptr(g.Join))
	}
	if len(g.Arm) > 0 {
		const ownerGroup = 2 // F_OWNER_PGRP
		owner := &struct{ kind, id int32 }{kind: ownerGroup}
		l.add(name, unix.SYS_GETPID).into(&owner.id)
		for _, fd := range g.Arm {
			l.add("arm the dead man's switch", unix.SYS_FCNTL, uintptr(fd), unix.F_SETOWN_EX, pointer(l, owner))
		}
	}
	if g.DieWithParent {
		l.add("watch the parent", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	}
}

// Anchor starts a process that makes a group, arms it and exits. It has no exit
// signal, so only a wait with __WCLONE reaps it, and until then the group lasts.
func Anchor(arm []int) (pid int, err error) {
	var l steps
	Group{Lead: true, Arm: arm}.enter(&l)
	return l.fork(0, new(unix.Sigset_t))
}
