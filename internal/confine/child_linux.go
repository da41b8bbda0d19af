// Package confine makes the Landlock ruleset, and takes a process from fork to
// exec through the ordered steps that confine it.
package confine

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// Child is a process to be started.
type Child struct {
	Program spec.Program // with no Path, every step runs but the exec
	Env     []string
	Dir     string
	FDs     []spec.PassFD // all that it gets, the standard streams too
	Inherit Inheritance
	Group   Group
	Sandbox *Sandbox // nil leaves it unconfined, with all our inherited descriptors
}

// Sandbox is what confines a child.
type Sandbox struct {
	Ruleset *Ruleset
	View    *View // nil unless there are carve-outs
	Caps    Caps

	Filter []unix.SockFilter
	Listen bool                // the filter traps calls
	Extra  [][]unix.SockFilter // the user's own refusals

	Cgroup  int // cgroup.procs, or -1
	Rlimits []spec.Rlimit
	// Shield makes the launcher non-dumpable. One inside a sandbox is not,
	// because its own supervisor has to read it.
	Shield bool
}

// Started is a child that has reached its exec.
type Started struct {
	Pid      int
	Listener int // -1 if the filter traps nothing
	Root     int // the child's root directory if it has a view, else -1
}

// plan lists the steps, in the one order that works.
func (c *Child) plan(l *steps, mask *unix.Sigset_t) (listener *step) {
	c.Group.enter(l) // first, so that from here on the child dies with us
	c.Inherit.ignoreSignals(l)
	box := c.Sandbox
	if box != nil {
		box.View.build(l, box.Ruleset) // mounting needs capabilities, and no Landlock domain
	}
	c.enterDir(l) // after the view, or the directory would lie behind the masks
	if box != nil {
		box.dropPrivilege(l) // Landlock and seccomp both ask for no_new_privs
		l.add(StepLandlock, unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(box.Ruleset.fd))
		listener = box.loadFilter(l) // while our descriptor table is still shared
		box.enterCgroup(l)           // late, so that none of the above is charged to it
	}
	c.moveFDs(l)
	c.Inherit.restore(l, mask) // after the moves, which may need our higher limit
	if box != nil {
		box.tighten(l) // last, as these may refuse the calls above
	}
	c.exec(l)
	return listener
}

// Start forks the child and returns once it has reached its exec. Even with an
// error, a Pid that is not zero is left to be reaped.
func (c *Child) Start() (Started, error) {
	var l steps
	mask := new(unix.Sigset_t)
	listener := c.plan(&l, mask)
	started := Started{Listener: -1, Root: -1}
	err := c.awaitRules()
	if err == nil {
		started.Pid, err = l.fork(unix.SIGCHLD, mask)
	}
	if c.Sandbox == nil {
		return started, err
	}
	started.Root = c.Sandbox.View.finish()
	if c.Sandbox.Listen && listener.result > 0 {
		started.Listener = listener.result
	} else if c.Sandbox.Listen && err == nil {
		err = errors.New("the command was killed before it started")
	}
	return started, err
}

// Exec confines this thread and executes the child in place. If the filter
// traps calls, handOver gets the listener first, on a thread that is still free.
// After an error the thread is part confined, and the process must exit.
func (c *Child) Exec(handOver func(listener int) error) error {
	runtime.LockOSThread() // for good
	var l steps
	mask := new(unix.Sigset_t)
	l.maskSignals(&allSignals, mask)
	c.Inherit.resetSignals(&l)
	listener := c.plan(&l, mask)
	if err := c.awaitRules(); err != nil {
		return err
	}
	if c.Sandbox.Listen {
		listeners, done := make(chan int), make(chan error)
		go func() { done <- handOver(<-listeners) }()
		rest := listener.next
		listener.next = nil
		if err := l.run(); err != nil {
			return err
		}
		listeners <- listener.result
		if err := <-done; err != nil {
			return err
		}
		l.first = rest
	}
	return l.run()
}

func (c *Child) awaitRules() error {
	if c.Sandbox == nil {
		return nil
	}
	return c.Sandbox.Ruleset.finish()
}

func (c *Child) enterDir(l *steps) {
	if c.Dir != "" {
		l.add("enter the directory", unix.SYS_CHDIR, l.text(c.Dir)).on(c.Dir)
	}
}

// moveFDs gives the child a table of its own, in which only FDs survive exec.
func (c *Child) moveFDs(l *steps) {
	const name, last = "pass descriptors", uintptr(^uint32(0))
	if c.Sandbox == nil {
		return
	}
	l.add(name, unix.SYS_CLOSE_RANGE, 0, last, unix.CLOSE_RANGE_UNSHARE|unix.CLOSE_RANGE_CLOEXEC)
	above := 0
	for _, fd := range c.FDs {
		above = max(above, fd.To+1)
	}
	// Copy every source aside first, since one's place may be another's source.
	copies := make([]*step, len(c.FDs))
	for i, fd := range c.FDs {
		if fd.From != fd.To {
			copies[i] = l.add(name, unix.SYS_FCNTL, uintptr(fd.From), unix.F_DUPFD_CLOEXEC, uintptr(above))
		}
	}
	for i, fd := range c.FDs {
		if fd.From == fd.To {
			l.add(name, unix.SYS_FCNTL, uintptr(fd.To), unix.F_SETFD, 0)
		} else {
			l.add(name, unix.SYS_DUP3, 0, uintptr(fd.To)).with(0, copies[i])
		}
	}
}

// exec uses execveat, which no filter of ours traps: nobody listens yet.
func (c *Child) exec(l *steps) {
	if p := c.Program; p.Path != "" {
		l.add(StepExec, unix.SYS_EXECVEAT, atCwd, l.text(p.Path), l.texts(p.Args), l.texts(c.Env)).on(p.Path)
	}
}

const atCwd = ^uintptr(-unix.AT_FDCWD - 1)
