package memory

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const (
	// pidsWait is the time between counts of the tasks.
	pidsWait = 25 * time.Millisecond
	// clockLag covers the scheduler tick by which a process's clock can trail.
	clockLag = 12 * time.Millisecond
	// slowestFork is how long after a fork the tree goes on being listed.
	slowestFork = 50 * time.Millisecond
	// rereadEvery bounds how long a change made from outside a process goes unseen.
	rereadEvery = 5 * time.Second
)

// sample is the cheap facts about one process.
type sample struct {
	tasks    int
	childCPU time.Duration // of the children that it has waited for
	// resident is its memory that the kernel cannot simply drop, shared or not:
	// anonymous, shared-memory and swapped pages, and page tables.
	resident int64
	faulted  int64 // bytes of page faults so far, which include copies on write
}

type process struct {
	pid   int
	clock time.Duration // its own CPU time
	ranAt time.Time     // when the clock was last seen to move
	sample
	inspection
}

// watch measures the tree from outside. A process that has used no CPU has
// neither grown nor forked, so an idle one costs a single read of its clock, and
// no activity elsewhere on the host can hide a busy one.
type watch struct {
	limits    spec.Limits
	tree      Tree
	processes []*process
	footprint footprint

	newestPid                    int
	forkedAt, listedAt, rereadAt time.Time
	departedCPU                  time.Duration // of the processes that were seen and are gone
	cpu                          time.Duration
}

func newWatch(l spec.Limits, t Tree) *watch { return &watch{limits: l, tree: t} }

func (w *watch) alarms() []unix.PollFd { return nil }

func (w *watch) check() (*Breach, time.Duration) {
	start := time.Now()
	reaped := w.tree.Reaped() // before the processes, so that none counts twice
	changed := w.update(start)

	tasks, ownCPU, waitedCPU := 0, time.Duration(0), reaped
	for _, p := range w.processes {
		tasks += p.tasks
		ownCPU += p.clock
		waitedCPU += p.childCPU
	}
	// The kernel forgets the time of a child whose parent ignores SIGCHLD.
	w.cpu = max(w.cpu, ownCPU+max(waitedCPU, w.departedCPU))

	wait := longestWait
	if limit := w.limits.Pids; limit > 0 {
		if tasks > limit {
			return pidsBreach(w.limits, spec.ByWatch), 0
		}
		wait = pidsWait
	}
	if limit := w.limits.CPUTime; limit > 0 {
		if w.cpu >= limit {
			return cpuTimeBreach(w.limits, spec.ByWatch), 0
		}
		wait = min(wait, cpuWait(limit-w.cpu), 100*time.Millisecond)
	}
	if limit := w.limits.Memory; limit > 0 {
		if changed {
			w.footprint.update(w.processes, w.tree.SharedMemory(), limit)
		}
		if w.footprint.atMost > limit {
			return memoryBreach(w.limits, spec.ByWatch), 0
		}
		wait = min(wait, memoryWait(limit-w.footprint.atMost)-time.Since(start))
	}
	return nil, wait
}

// update brings the processes up to date and reports whether any may have changed.
func (w *watch) update(now time.Time) bool {
	reread := now.Sub(w.rereadAt) > rereadEvery
	if reread {
		w.rereadAt = now
		w.footprint.distrust()
	}
	ran := w.readClocks(now)
	// A process can also join from outside, with no fork in the tree.
	if overdue := now.Sub(w.listedAt) > longestWait; ran || overdue || len(w.processes) == 0 {
		pid, known := newestPid()
		if !known || pid != w.newestPid {
			w.newestPid, w.forkedAt = pid, now
		}
		// A fork takes its pid well before the child can be listed.
		if overdue || w.listedAt.Sub(w.forkedAt) < slowestFork {
			ran = w.list(now) || ran
		}
	}
	if !ran && !reread {
		return false
	}
	for _, p := range w.processes {
		if reread || now.Sub(p.ranAt) < clockLag {
			before := p.sample
			p.sample = p.read(w.limits.Memory > 0)
			w.footprint.grow(before, p.sample)
		}
	}
	// Drop those that were reaped meanwhile: a parent may already count them.
	w.readClocks(now)
	return true
}

// readClocks drops the processes that are gone, and reports whether any was, or
// has run lately.
func (w *watch) readClocks(now time.Time) (ran bool) {
	w.processes = slices.DeleteFunc(w.processes, func(p *process) bool {
		clock, exists := cpuClock(p.pid)
		gone := !exists || clock < p.clock // the pid is another's now
		if gone {
			w.departedCPU += p.clock
			w.newestPid = 0 // its orphans may have been missed as they moved
		} else if clock != p.clock {
			p.clock, p.ranAt = clock, now
		}
		ran = ran || gone || now.Sub(p.ranAt) < clockLag
		return gone
	})
	return ran
}

// list adds the tree's new processes and reports whether there were any. Known
// ones stay even if they are not listed, because a walk can miss a process that
// is changing parents.
func (w *watch) list(now time.Time) bool {
	w.listedAt = now
	known := make(map[int]bool, len(w.processes))
	for _, p := range w.processes {
		known[p.pid] = true
	}
	before := len(w.processes)
	for _, pid := range w.tree.Pids() {
		if !known[pid] {
			known[pid] = true
			w.processes = append(w.processes, &process{pid: pid, ranAt: now})
		}
	}
	return len(w.processes) > before
}

func (w *watch) finish(u *Usage) {
	u.PeakMemory = max(u.PeakMemory, w.footprint.peak)
	u.CPUTime = max(u.CPUTime, w.cpu, w.tree.Reaped())
	if limit := w.limits.CPUTime; limit > 0 && u.CPUTime >= limit {
		u.Breach = cmp.Or(u.Breach, cpuTimeBreach(w.limits, spec.ByWatch))
	}
}
