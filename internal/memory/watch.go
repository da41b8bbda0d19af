package memory

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const (
	// busyWait and idleWait are the times between counts of tasks or CPU time.
	busyWait = 25 * time.Millisecond
	idleWait = 500 * time.Millisecond
	// clockLag covers the scheduler tick by which a process's clock can trail.
	clockLag = 12 * time.Millisecond
	// slowestFork covers the time between a fork's taking a pid and the child's
	// being listed.
	slowestFork = 20 * time.Millisecond
	// rereadEvery bounds how long a change made from outside a process goes unseen.
	rereadEvery = 10 * time.Second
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

// watch measures the tree from outside. Two cheap gates spare an idle tree the
// cost: it cannot have grown by more than the whole host has allocated, and a
// process that has used no CPU has neither grown nor forked. Both read counters
// that only rise, so nothing else on the host can mask them.
type watch struct {
	limits    spec.Limits
	tree      Tree
	processes []*process
	footprint footprint
	sentry    sentry

	idleUntil time.Time // when an idle tree is next due for a check
	allocated int64     // by the host, at the last check if the tree was idle

	newestPid          int
	forkedAt, listedAt time.Time
	listingCost        time.Duration
	rereadAt           time.Time

	departedCPU time.Duration // of the processes that were seen and are gone
	cpu         time.Duration
}

func newWatch(l spec.Limits, t Tree) *watch {
	return &watch{limits: l, tree: t, sentry: newSentry()}
}

func (w *watch) alarms() []unix.PollFd { return nil }

func (w *watch) check() (*Breach, time.Duration) {
	before := shortages.Load()
	breach, wait := w.measure()
	if shortages.Load() != before {
		return unmeasured(w.limits), 0
	}
	return breach, wait
}

func (w *watch) measure() (*Breach, time.Duration) {
	now := time.Now()
	w.idleUntil = time.Time{}
	reaped := w.tree.Reaped() // before the processes, so that none counts twice
	busy := w.update(now)
	tasks := w.addUp(reaped)
	l, wait := w.limits, longestWait
	switch {
	case l.Pids > 0 && tasks > l.Pids:
		return pidsBreach(l, spec.ByWatch), 0
	case l.CPUTime > 0 && w.cpu >= l.CPUTime:
		return cpuTimeBreach(l, spec.ByWatch), 0
	case (l.Pids > 0 || l.CPUTime > 0) && busy:
		wait = busyWait
	case l.Pids > 0 || l.CPUTime > 0:
		wait = idleWait
	}
	if l.CPUTime > 0 {
		wait = min(wait, cpuWait(l.CPUTime-w.cpu))
	}
	if l.Memory == 0 {
		return nil, wait
	}

	if busy || slices.ContainsFunc(w.processes, (*process).awaitsSearch) {
		w.footprint.update(w.processes, w.tree.SharedMemory(), l.Memory)
		if w.footprint.atMost > l.Memory {
			return memoryBreach(l, spec.ByWatch), 0
		}
		// A busy tree competes with the watch for a CPU, so expect to wake late.
		w.allocated = 0
		return nil, min(wait, memoryWait((l.Memory-w.footprint.atMost)*2/3, quickestCPU)-time.Since(now))
	}
	wait, w.idleUntil = min(wait, memoryWait(l.Memory-w.footprint.atMost, commonCPU)), now.Add(wait)
	return nil, wait
}

// idle reports whether the last check found that nothing had run.
func (w *watch) idle() bool { return w != nil && !w.idleUntil.IsZero() }

// doze returns when an idle tree is due for a check, or the host has allocated
// enough to call for one. It returns false if it could not tell.
func (w *watch) doze() bool {
	total, known := w.sentry.allocated()
	// A process that has only just started to run is hidden by the lag of its
	// clock, so what the host has allocated is written off one check late.
	base := cmp.Or(w.allocated, total)
	w.allocated = total
	headroom := w.limits.Memory - w.footprint.atMost
	for known && w.sentry.sleep(min(time.Until(w.idleUntil), memoryWait(headroom-(total-base)+tolerance, commonCPU))) {
		if total, known = w.sentry.allocated(); total-base > headroom/8 || time.Now().After(w.idleUntil) {
			return true
		}
	}
	return false
}

// addUp brings the CPU time up to date and counts the tasks.
func (w *watch) addUp(reaped time.Duration) (tasks int) {
	var own time.Duration
	for _, p := range w.processes {
		tasks += p.tasks
		own += p.clock
		reaped += p.childCPU
	}
	// The kernel forgets the time of a child whose parent ignores SIGCHLD.
	w.cpu = max(w.cpu, own+max(reaped, w.departedCPU))
	return tasks
}

// update brings the processes up to date and reports whether any may have changed.
func (w *watch) update(now time.Time) bool {
	reread := now.Sub(w.rereadAt) > rereadEvery
	if reread {
		w.rereadAt = now
		w.footprint.distrust()
	}
	ran := w.readClocks(now)
	if w.needsListing(now, ran) || reread {
		ran = w.list(now) || ran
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

// needsListing reports whether the tree may have a new process.
func (w *watch) needsListing(now time.Time, ran bool) bool {
	since := now.Sub(w.listedAt)
	// One can also join from outside, with no fork in the tree. Look for that as
	// often as a tenth of a percent of a CPU allows.
	if ran || since > min(1000*w.listingCost, 2*longestWait) {
		if pid, known := newestPid(); !known || pid != w.newestPid {
			w.newestPid, w.forkedAt = pid, now
			return true
		}
	}
	return ran && w.listedAt.Sub(w.forkedAt) < slowestFork && since > slowestFork/2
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
	w.listingCost = time.Since(now)
	return len(w.processes) > before
}

func (w *watch) finish(u *Usage) {
	w.sentry.close()
	u.PeakMemory = max(u.PeakMemory, w.footprint.peak)
	u.CPUTime = max(u.CPUTime, w.cpu, w.tree.Reaped())
	if limit := w.limits.CPUTime; limit > 0 && u.CPUTime >= limit {
		u.Breach = cmp.Or(u.Breach, cpuTimeBreach(w.limits, spec.ByWatch))
	}
}
