package group

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Reaper waits for our children, and for the orphans of their descendants. It
// never waits for one that it was not asked about: a shell may have left us
// some, and a driver's are its own affair.
type Reaper struct {
	// Account says where a process that is about to be reaped is charged.
	Account func(pid int) *Usage

	turns      atomic.Uint64
	mu         sync.Mutex
	children   map[int]*Child
	background chan struct{} // wakes a reaper that has no child to wait for
}

// NewReaper makes this process the parent of its descendants' orphans.
func NewReaper() (*Reaper, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	return &Reaper{children: map[int]*Child{}}, nil
}

// Start runs fork, and calls stopped whenever its child stops. The child is nil
// if fork made none.
func (r *Reaper) Start(fork func() (int, error), stopped func(unix.Signal)) (*Child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := fork()
	if pid == 0 {
		return nil, err
	}
	c := &Child{Pid: pid, stopped: stopped, done: make(chan struct{})}
	r.children[pid] = c
	select {
	case r.background <- struct{}{}:
	default:
	}
	return c, err
}

// Background reaps from now on without anybody waiting.
func (r *Reaper) Background() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.background != nil {
		return
	}
	r.background = make(chan struct{}, 1)
	go func() {
		for {
			if !r.reap(0) {
				<-r.background
			}
		}
	}()
}

// Wait returns how a child ended. Unless Background was called it does the
// reaping itself, which spares a run one hand-over between threads.
func (r *Reaper) Wait(c *Child) unix.WaitStatus {
	for r.background == nil && !c.Ended() && r.reap(0) {
	}
	<-c.done
	return c.status
}

// Signal signals a child that has not been reaped, and its process group.
func (r *Reaper) Signal(c *Child, sig unix.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !c.Ended() {
		c.signal(sig)
	}
}

// reap handles one child that has stopped or ended, and reports whether there
// was one. It looks before it reaps, while the id is still the child's.
func (r *Reaper) reap(flags int) bool {
	pid, err := r.next(flags)
	if pid == 0 {
		return err == unix.EINTR
	}
	var status unix.WaitStatus
	var used unix.Rusage
	r.mu.Lock()
	account, c := r.Account(pid), r.children[pid]
	got, _ := unix.Wait4(pid, &status, unix.WNOHANG|unix.WUNTRACED, &used)
	stopped := status&0xff == 0x7f
	if got == pid && !stopped {
		account.add(time.Duration(used.Utime.Nano()+used.Stime.Nano()), used.Maxrss<<10)
		if c != nil {
			delete(r.children, pid)
			c.status = status
			close(c.done)
		}
	}
	r.mu.Unlock()
	if sig := unix.Signal(status >> 8 & 0xff); got == pid && stopped && c != nil && stopsJob(sig) {
		c.stopped(sig)
	}
	return true
}

// next is a child that has stopped or ended. The kernel always starts its search
// at the same place, where orphans that come as fast as we reap them would hide
// our own children. So now and then we ask after those by id.
func (r *Reaper) next(flags int) (int, error) {
	const every = 16
	if r.turns.Add(1)%every == 0 {
		r.mu.Lock()
		own := slices.Collect(maps.Keys(r.children))
		r.mu.Unlock()
		for _, id := range own {
			if pid, _ := peek(unix.P_PID, id, unix.WNOHANG); pid != 0 {
				return pid, nil
			}
		}
	}
	return peek(unix.P_ALL, 0, flags)
}

func peek(kind, id, flags int) (int, error) {
	var info struct {
		_   [4]int32
		pid int32
		_   [27]int32
	}
	err := unix.Waitid(kind, id, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT|flags, nil)
	return int(info.pid), err
}

// stopsJob reports whether sig is one of job control's. A child that has asked
// us to trace it stops on any signal, which we must not pass on to our own group.
func stopsJob(sig unix.Signal) bool { return sig == unix.SIGSTOP || asksToStop(sig) }
