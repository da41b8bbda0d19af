package memory

import (
	"time"

	"golang.org/x/sys/unix"
)

// Rlimit is a resource limit for the command.
type Rlimit struct {
	Resource int
	Cur, Max uint64
}

// spareTasks keeps the backstop of --pids clear of the user's other programs.
const spareTasks = 1024

// Rlimits are the address-space limit, if that is the mechanism, and backstops
// for a watch that is starved of CPU. None raises a limit of the caller's.
func (b *Bound) Rlimits() []Rlimit {
	if b == nil {
		return nil
	}
	var limits []Rlimit
	lower := func(resource int, to uint64) {
		now := unix.Rlimit{Cur: to, Max: to}
		_ = unix.Getrlimit(resource, &now) // if it fails, setting the limit will say why
		limits = append(limits, Rlimit{resource, min(now.Cur, to), min(now.Max, to)})
	}
	if size := b.plan.addressSpace; size > 0 {
		lower(unix.RLIMIT_AS, uint64(size))
	}
	if limit := b.plan.watched.CPUTime; limit > 0 {
		lower(unix.RLIMIT_CPU, uint64(limit/time.Second)+2)
	}
	if limit := b.plan.watched.Pids; limit > 0 {
		// The kernel counts all of the user's tasks, so leave them room to grow.
		if others, ok := hostTasks(); ok {
			lower(unix.RLIMIT_NPROC, uint64(limit)+uint64(2*others+spareTasks))
		}
	}
	return limits
}
