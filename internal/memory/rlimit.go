package memory

import (
	"time"

	"gosandbox/internal/spec"

	"golang.org/x/sys/unix"
)

// spareTasks keeps the backstop of --pids clear of the user's other programs.
const spareTasks = 1024

// Rlimits are the address-space limit, if that is the mechanism, and backstops
// for a watch that is starved of CPU. Whoever sets them must not raise the caller's.
func (b *Bound) Rlimits() []spec.Rlimit {
	if b == nil {
		return nil
	}
	var limits []spec.Rlimit
	lower := func(resource int, to uint64) {
		limits = append(limits, spec.Rlimit{Resource: resource, Cur: to, Max: to})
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
