//go:build darwin || seatbelt

package group

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Leaders starts children that each lead a process group. Nothing else ties a
// tree together on macOS, so a leader that has ended stays unreaped until its
// group is empty: until then nobody else can get its id.
type Leaders struct {
	mu       sync.Mutex
	unreaped map[*Child]*Set
}

// Set is the groups of one call, with those of the sets nested in it.
type Set struct {
	Usage *Usage

	leaders *Leaders
	parent  *Set
	killed  bool
}

// NewLeaders starts with no children.
func NewLeaders() *Leaders { return &Leaders{unreaped: map[*Child]*Set{}} }

// NewSet makes an empty set inside parent, which may be nil.
func (l *Leaders) NewSet(parent *Set) *Set {
	if parent == nil {
		return &Set{Usage: new(Usage), leaders: l}
	}
	return &Set{Usage: parent.Usage.Part(), leaders: l, parent: parent}
}

// Start runs fork, whose child must lead a new group, and calls stopped whenever
// that child stops.
func (s *Set) Start(fork func() (int, error), stopped func(unix.Signal)) (*Child, error) {
	s.leaders.mu.Lock()
	defer s.leaders.mu.Unlock()
	for level := s; level != nil; level = level.parent {
		if level.killed {
			return nil, ErrEnded
		}
	}
	pid, err := fork()
	if err != nil {
		return nil, err
	}
	c := &Child{Pid: pid, stopped: stopped, done: make(chan struct{})}
	s.leaders.unreaped[c] = s
	go c.follow()
	return c, nil
}

// change is what waitid says of a child.
type change struct{ code, status int32 }

// The codes of a change, which every system numbers alike.
const (
	exited = 1 + iota
	killed
	dumped
	_ // trapped
	suspended
)

// follow reports the child's stops, and notes its end without reaping it.
func (c *Child) follow() {
	defer close(c.done)
	for {
		seen, err := waitid(c.Pid, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT)
		switch {
		case err == unix.EINTR:
		case err != nil: // somebody else has reaped it, so there is no success to report
			c.status = unix.WaitStatus(unix.SIGKILL)
			return
		case seen.code == exited:
			c.status = unix.WaitStatus(seen.status & 0xff << 8)
			return
		case seen.code == killed || seen.code == dumped:
			c.status = unix.WaitStatus(seen.status & 0x7f)
			return
		default:
			if seen, _ = waitid(c.Pid, unix.WSTOPPED|unix.WNOHANG); seen.code == suspended {
				go c.stopped(unix.Signal(seen.status & 0x7f)) // which may wait for us
			}
		}
	}
}

// Background has nothing to start, as each child is followed from its birth.
func (*Leaders) Background() {}

// Wait returns how a child ended.
func (*Leaders) Wait(c *Child) unix.WaitStatus {
	<-c.done
	return c.status
}

// Signal signals a child and its group, unless it has been reaped.
func (l *Leaders) Signal(c *Child, sig unix.Signal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unreaped[c] != nil {
		c.signal(sig)
	}
}

// each calls f for every unreaped leader in s, and keeps the others from reaping.
func (s *Set) each(f func(c *Child, its *Set)) {
	s.leaders.mu.Lock()
	defer s.leaders.mu.Unlock()
	for c, its := range s.leaders.unreaped {
		for level := its; level != nil; level = level.parent {
			if level == s {
				f(c, its)
			}
		}
	}
}

// Pids lists the leaders, and the live processes of their groups.
func (s *Set) Pids() (pids []int) {
	s.each(func(c *Child, _ *Set) { pids = append(append(pids, c.Pid), followersOf(c.Pid)...) })
	return pids
}

// Signal signals every process.
func (s *Set) Signal(sig unix.Signal) { s.each(func(c *Child, _ *Set) { c.signal(sig) }) }

// Kill kills every process, and lets no new one in.
func (s *Set) Kill() {
	s.leaders.mu.Lock()
	s.killed = true
	s.leaders.mu.Unlock()
	s.Signal(unix.SIGKILL)
}

// Reap reaps each leader that has ended and has nobody left in its group, and
// reports whether that was all of them.
func (s *Set) Reap() (empty bool) {
	empty = true
	s.each(func(c *Child, its *Set) {
		if !c.Ended() || len(followersOf(c.Pid)) > 0 {
			empty = false
			return
		}
		c.signal(unix.SIGKILL) // a listing can miss a process that is just being forked
		var used unix.Rusage
		_, _ = unix.Wait4(c.Pid, nil, unix.WNOHANG, &used)
		its.Usage.add(time.Duration(used.Utime.Nano()+used.Stime.Nano()), used.Maxrss*residentUnit)
		delete(s.leaders.unreaped, c)
	})
	return empty
}

// End kills every process, again and again if some were forking, until all are gone.
func (s *Set) End() {
	s.Kill()
	for wait := 100 * time.Microsecond; !s.Reap(); wait = min(2*wait, 100*time.Millisecond) {
		time.Sleep(wait)
		s.Kill()
	}
}
