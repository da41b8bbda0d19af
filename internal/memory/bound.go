package memory

import (
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// Tree is the supervisor's view of a call. Its methods are called from another
// goroutine, and Reaped once more from Close.
type Tree interface {
	// Pids lists the live and zombie processes.
	Pids() []int
	// Reaped is the CPU time of the processes that the supervisor has reaped,
	// with that of the children that they had waited for.
	Reaped() time.Duration
	// SharedMemory lists descriptors, which stay the caller's, of the files
	// behind the private POSIX shared memory.
	SharedMemory() []int
}

// Breach is a limit that the tree went past.
type Breach struct {
	Flag  string // "memory", "pids" or "cpu-time"
	Limit string // the flag's value
	By    spec.MemoryBy
	// Unmeasured says that the tree may be within it, but we could not tell.
	Unmeasured bool
}

func (b Breach) String() string {
	if b.Unmeasured {
		return fmt.Sprintf("cannot hold --%s %s: no descriptor is left to measure with; raise ulimit -n", b.Flag, b.Limit)
	}
	return fmt.Sprintf("limit exceeded: --%s %s (held by %s)", b.Flag, b.Limit, b.By)
}

func memoryBreach(l spec.Limits, by spec.MemoryBy) *Breach {
	return &Breach{Flag: "memory", Limit: spec.FormatSize(l.Memory), By: by}
}

func pidsBreach(l spec.Limits, by spec.MemoryBy) *Breach {
	return &Breach{Flag: "pids", Limit: strconv.Itoa(l.Pids), By: by}
}

func cpuTimeBreach(l spec.Limits, by spec.MemoryBy) *Breach {
	return &Breach{Flag: "cpu-time", Limit: l.CPUTime.String(), By: by}
}

// shortages counts the files that could not be read for want of a descriptor. A
// command can use ours up, and would then look as if it used nothing.
var shortages atomic.Int64

// unmeasured is the breach for a check of l during which shortages rose.
func unmeasured(l spec.Limits) *Breach {
	breach := cpuTimeBreach(l, spec.ByWatch)
	if l.Memory > 0 {
		breach = memoryBreach(l, spec.ByWatch)
	} else if l.Pids > 0 {
		breach = pidsBreach(l, spec.ByWatch)
	}
	breach.Unmeasured = true
	return breach
}

// Usage is what a tree used.
type Usage struct {
	PeakMemory int64 // bytes; zero if nothing measured it
	CPUTime    time.Duration
	Breach     *Breach
}

// A gauge compares the tree with some of its limits.
type gauge interface {
	// check returns a breach, or how long the next check can wait.
	check() (*Breach, time.Duration)
	// alarms are the descriptors that call for a check sooner.
	alarms() []unix.PollFd
	// finish adds to u what the tree used, now that it is gone.
	finish(u *Usage)
}

// The times between checks when a limit is at hand, and when none is near.
const shortestWait, longestWait = 400 * time.Microsecond, time.Second

// cpuWait is how long every CPU would need to use up the time that is left.
func cpuWait(left time.Duration) time.Duration {
	return max(left/time.Duration(runtime.NumCPU()), 10*time.Millisecond)
}

// Bound holds the limits of one call. A nil Bound holds none.
type Bound struct {
	plan   plan
	cgroup *cgroup
	watch  *watch
	gauges []gauge
	stop   [2]int       // a pipe, whose closing ends the watching
	result chan *Breach // what the watching found
}

// Open prepares the limits, as Plan describes. With none it returns nil and
// makes no system call.
func Open(l spec.Limits, inPlace bool) (*Bound, error) {
	if unlimited(l) {
		return nil, nil
	}
	b := new(Bound)
	var err error
	if b.stop, err = wire.Pipe(); err != nil {
		return nil, fmt.Errorf("limits: pipe: %w", err)
	}
	b.plan, err = newPlan(l, inPlace, func(held spec.Limits) (string, error) {
		s, err := findSite(held)
		if err == nil {
			b.cgroup, err = newCgroup(s, held)
		}
		return s.dir, err
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	if b.cgroup != nil {
		b.gauges = append(b.gauges, b.cgroup)
	}
	return b, nil
}

// Choice is the mechanism in use.
func (b *Bound) Choice() Choice {
	if b == nil {
		return Choice{}
	}
	return b.plan.choice
}

// Procs is the close-on-exec descriptor to which a process writes "0" to come
// under the limits, or -1 if there is no cgroup.
func (b *Bound) Procs() int {
	if b == nil || b.cgroup == nil {
		return -1
	}
	return b.cgroup.procs
}

// Watch starts watching t. It calls exceeded at most once, from another
// goroutine. The tree grows until it is killed, so exceeded should do that
// itself, and must not wait for Close.
func (b *Bound) Watch(t Tree, exceeded func(Breach)) {
	if b == nil {
		return
	}
	if !unlimited(b.plan.watched) {
		b.watch = newWatch(b.plan.watched, t)
		b.gauges = append(b.gauges, b.watch)
	}
	b.result = make(chan *Breach, 1)
	go func() {
		breach := b.awaitBreach()
		if breach != nil {
			exceeded(*breach)
		}
		b.result <- breach
	}()
}

// awaitBreach returns nil if Close comes first.
func (b *Bound) awaitBreach() *Breach {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	wakePromptly()
	fds := []unix.PollFd{{Fd: int32(b.stop[0]), Events: unix.POLLIN}}
	for _, g := range b.gauges {
		fds = append(fds, g.alarms()...)
	}
	for fds[0].Revents == 0 {
		wait := time.Hour
		for _, g := range b.gauges {
			breach, next := g.check()
			if breach != nil {
				return breach
			}
			wait = min(wait, next)
		}
		if b.watch.idle() { // then the cgroup, if any, has no alarms
			runtime.UnlockOSThread() // or each waking would need a second thread
			due := b.watch.doze()
			runtime.LockOSThread()
			wakePromptly()
			if due {
				continue
			}
		}
		pause(fds, max(wait, shortestWait))
	}
	return nil
}

// pause waits for fds. An interrupted wait only brings the next check forward.
func pause(fds []unix.PollFd, wait time.Duration) {
	if wait < time.Millisecond { // finer than poll, and macOS has no ppoll
		span := unix.NsecToTimeval(wait.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &span)
	}
	_, _ = unix.Poll(fds, int(wait.Milliseconds()))
}

// Close stops watching and removes the cgroup, with whatever still runs in it.
// Call it once, after the tree is killed and reaped. The breach may be one that
// Watch had no time to report.
func (b *Bound) Close() Usage {
	var u Usage
	if b == nil {
		return u
	}
	closeFD(b.stop[1])
	if b.watch != nil {
		b.watch.sentry.dismiss()
	}
	if b.result != nil {
		u.Breach = <-b.result
	}
	closeFD(b.stop[0])
	for _, g := range b.gauges {
		g.finish(&u)
	}
	return u
}

// closeFD closes a descriptor that has nothing to flush.
func closeFD(fd int) { _ = unix.Close(fd) }
