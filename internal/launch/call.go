package launch

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/group"
	"gosandbox/internal/memory"
	"gosandbox/internal/scratch"
	"gosandbox/internal/spec"
)

// grace is how long a command has between a timeout's TERM and its KILL.
const grace = time.Second

// call is processes under one policy and one set of limits: a run, a held call,
// or a member of either.
type call struct {
	Request
	holder *call // the held call that this is a member of
	joined bool  // it is a member, of a held call or of a run

	*supervisor
	mechanisms
	observation
	tmp, home string
	dirs      *scratch.Dirs // if those are its own
	tree      tree
	bound     *memory.Bound
	output    *budget
	pumps     []*pump
	began     time.Time

	timer    *time.Timer
	orphaned func() // waits for our parent to end
	// also is told when the call is ended, for a holder to end its driver.
	also   func(unix.Signal)
	ending atomic.Pointer[ending]
	over   atomic.Bool
	// hurried is set once somebody wants the call over, whatever its reader does.
	hurried atomic.Bool
	started sync.WaitGroup // for the output's limit, which can be reached sooner
	swept   sync.WaitGroup
}

// ending is why we ended a call.
type ending struct {
	limit  string // the flag, if it was a limit
	line   string
	status int
}

// open makes all that must exist before a command starts.
func (s *supervisor) open(c *call) (err error) {
	c.supervisor, c.began = s, time.Now()
	if err := checkFDs(c); err != nil {
		return err
	}
	if err := c.begin(); err != nil {
		return err
	}
	if !c.joined && !c.Spec.NoPrivateDirs {
		if c.dirs, err = scratch.NewDirs(c.Caller.Getenv("TMPDIR"), c.Spec.Home == ""); err != nil {
			return err
		}
		c.tmp, c.home = c.dirs.Tmp, c.dirs.Home
		c.Spec.Grants = slices.Concat(c.Spec.Grants, c.dirs.Grants())
	}
	if err := c.plan(); err != nil {
		return err
	}
	if c.bound, err = memory.Open(c.limits(), false); err != nil {
		return err
	}
	if c.holder != nil {
		c.output = c.holder.output
	}
	if limit := c.Spec.Limits.MaxOutput; limit > 0 {
		c.started.Add(1)
		c.output = &budget{left: limit, parent: c.output, spent: func() {
			c.started.Wait()
			c.end(exceeded("max-output", spec.FormatSize(limit), spec.StatusLimit))
		}}
	}
	if c.Spec.DieWithParent && c.holder == nil {
		wait, err := group.WatchParent()
		if err != nil {
			return err
		}
		c.orphaned = wait
	}
	return nil
}

// limits is what the call's own bound holds. A member is in its holder's cgroup
// already, so its own limits are watched.
func (c *call) limits() spec.Limits {
	l := c.Spec.Limits
	if c.holder != nil && l.MemoryBy == spec.ByAuto {
		l.MemoryBy = spec.ByWatch
	}
	return l
}

// limited reports whether somebody has to watch the call while it runs.
func (c *call) limited() bool {
	l := c.Spec.Limits
	return c.bound != nil || l.Timeout > 0 || l.MaxOutput > 0
}

// job is the command as its attendant sees it.
func (c *call) job(child *group.Child) group.Job {
	job := group.Job{Group: child.Pid, Signal: func(sig unix.Signal) {
		c.heed(sig)
		c.reaper.Signal(child, sig)
	}}
	job.Freeze = func(sig unix.Signal) {
		if nesting, ok := c.tree.(interface{ Settle(job int) }); ok && sig == unix.SIGSTOP {
			nesting.Settle(child.Pid)
		}
		if c.limited() {
			c.tree.Signal(sig)
		}
	}
	return job
}

// heed notes a signal that asks the command to end.
func (c *call) heed(sig unix.Signal) {
	if sig == unix.SIGTERM || sig == unix.SIGINT || sig == unix.SIGHUP || sig == unix.SIGQUIT {
		c.hurried.Store(true)
	}
}

func (c *call) inHurry() bool { return c != nil && (c.hurried.Load() || c.holder.inHurry()) }

func (c *call) timedOut() bool {
	why := c.ending.Load()
	return why != nil && why.status == spec.StatusTimeout
}

// watch starts what runs beside the command.
func (c *call) watch() {
	c.serve()
	if c.Spec.Limits.MaxOutput > 0 {
		c.started.Done()
	}
	c.bound.Watch(c.tree, func(b memory.Breach) { c.end(breached(b)) })
	if limit := c.Spec.Limits.Timeout; limit > 0 {
		c.timer = time.AfterFunc(limit, func() {
			c.ending.CompareAndSwap(nil, exceeded("timeout", limit.String(), spec.StatusTimeout))
			c.hurried.Store(true)
			c.signal(unix.SIGTERM)
			c.signal(unix.SIGCONT)
			time.Sleep(grace)
			c.end(nil)
		})
	}
	if c.orphaned != nil {
		go func() {
			c.orphaned()
			c.forsake()
		}()
	}
	if c.dirs != nil {
		c.swept.Go(func() { c.dirs.Sweep(c.over.Load) })
	}
}

// forsake ends a call that nobody waits for any more.
func (c *call) forsake() {
	c.hurried.Store(true)
	c.end(&ending{status: killedBy(unix.SIGKILL)})
}

func exceeded(flag, value string, status int) *ending {
	return &ending{flag, "limit exceeded: --" + flag + " " + value, status}
}

func breached(b memory.Breach) *ending { return &ending{b.Flag, b.String(), spec.StatusLimit} }

func (c *call) signal(sig unix.Signal) {
	if c.over.Load() {
		return
	}
	if sig == unix.SIGKILL {
		c.tree.Kill()
	} else {
		c.tree.Signal(sig)
	}
	if c.also != nil {
		c.also(sig)
	}
}

// end kills the call's processes. The first reason is the one reported.
func (c *call) end(why *ending) {
	c.ending.CompareAndSwap(nil, why)
	c.signal(unix.SIGKILL)
}

// lingers reports whether processes may stay once the first has ended. A
// member's last as long as the call, unless it has limits that we must watch.
func (c *call) lingers() bool {
	return c.ending.Load() == nil && (c.joined && !c.limited() || !c.joined && c.Spec.Waived&spec.GuaranteeTeardown != 0)
}

// stop ends the call once its first process has ended.
func (c *call) stop() {
	if c.lingers() {
		c.tree.Detach()
	} else {
		c.tree.End()
	}
	for _, p := range c.pumps {
		p.flush(c.inHurry)
	}
	if c.timer != nil { // only now, as a reader that is stuck must not outlast it
		c.timer.Stop()
	}
	c.over.Store(true)
}

// close frees what open made, and says how the call ended.
func (c *call) close(status unix.WaitStatus) Result {
	result, wall := resultOf(status), time.Since(c.began)
	used := c.bound.Close()
	if used.Breach != nil {
		c.ending.CompareAndSwap(nil, breached(*used.Breach))
	}
	event := exitEvent{Event: "exit", Signal: int(result.Signal), Wall: seconds(wall)}
	event.CPU, event.PeakMemory = seconds(max(used.CPUTime, c.tree.Reaped())), max(used.PeakMemory, c.tree.Peak())
	if c.bound != nil {
		event.MemoryBy = c.bound.Choice().Mechanism()
	}
	if why := c.ending.Load(); why != nil {
		if result.Code, event.Limit = why.status, why.limit; why.line != "" {
			result.Lines = append(result.Lines, fmt.Sprintf("%s (peak memory %.1f MiB, CPU time %.2fs)", why.line, float64(event.PeakMemory)/(1<<20), event.CPU))
		}
	}
	if err := c.removeDirs(); err != nil {
		result.Lines = append(result.Lines, err.Error())
	}
	result.Explanation = c.explanation()
	event.Code = result.Code
	report(c.Spec.StatusFD, event)
	return result
}

// abandon undoes a launch that failed with err.
func (c *call) abandon(err error) (Result, error) {
	if c.tree != nil {
		c.tree.End()
	}
	c.drop()
	c.bound.Close()
	_ = c.removeDirs() // err is the one to report
	report(c.Spec.StatusFD, exitEvent{Event: "exit", Code: StatusOf(err), Error: err.Error()})
	return Result{}, err
}

func (c *call) removeDirs() error {
	if c.dirs == nil {
		return nil
	}
	defer c.swept.Wait()
	return c.dirs.Remove()
}

// checkFDs makes sure that the descriptors which the flags name are the caller's.
// Whatever we or the runtime have opened is close-on-exec.
func checkFDs(c *call) error {
	if c.holder != nil {
		return nil // the joiner has
	}
	fds := []int{c.Spec.StatusFD}
	for _, fd := range c.Spec.PassFDs {
		fds = append(fds, fd.From)
	}
	err := inheritedFDs(fds)
	if err != nil {
		c.Spec.StatusFD = -1
	}
	return err
}

func inheritedFDs(fds []int) error {
	for _, fd := range fds {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd >= 0 && (err != nil || flags&unix.FD_CLOEXEC != 0) {
			return &spec.Problem{
				Cause:  fmt.Sprintf("descriptor %d is not open", fd),
				Remedy: fmt.Sprintf("open it when you call gosandbox, as with %d<FILE or %[1]d>FILE", fd),
			}
		}
	}
	return nil
}
