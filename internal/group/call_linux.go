package group

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Call is a set of processes that end together. It knows every process group
// that they are in, because none is entered without its leave.
type Call struct {
	Reaper *Reaper
	Root   *Scope

	mu      sync.RWMutex
	moves   map[move]*guard // a group's own entry is that of its leader
	pruneAt int
	tracers map[int]*deadMan // unarmed; see HoldExit

	shared   int // the group that a holder's members share, or zero
	members  map[uint64]*Scope
	lastMark uint64
}

// move is a process entering a group.
type move struct{ process, group int }

// guard ends a move's group. The process may be let through just as we die,
// and arrive after that, so it has a switch too, which fires first.
type guard struct {
	scope          *Scope
	process, group *deadMan
}

func (g *guard) alive() bool { return g.process.alive() || g.group.alive() }

func (g *guard) discard() {
	g.process.discard()
	g.group.discard()
}

// NewCall makes an empty call, whose orphans r reaps.
func NewCall(r *Reaper) *Call {
	c := &Call{Reaper: r, moves: map[move]*guard{}, pruneAt: 8, tracers: map[int]*deadMan{}}
	c.Root = &Scope{call: c}
	r.Account = func(pid int) *Usage {
		if s := c.ScopeOf(pid); s != nil {
			return &s.Usage
		}
		// A member is forgotten once its last process exits, which is before this.
		if group, err := unix.Getpgid(pid); err == nil && c.Root.HoldsGroup(group) {
			return &c.Root.Usage
		}
		return nil
	}
	return c
}

// ScopeOf is the scope of a process or thread, and nil for one outside.
func (c *Call) ScopeOf(pid int) *Scope {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.scopeOf(pid)
}

func (c *Call) scopeOf(pid int) *Scope {
	group, err := unix.Getpgid(pid)
	if err != nil || pid <= 0 {
		return nil
	}
	scope := c.scopeOfGroup(group)
	if scope == nil || group != c.shared {
		return scope
	}
	if mark, ok := markOf(pid); ok {
		return c.members[mark]
	}
	return nil
}

func markOf(pid int) (mark uint64, ok bool) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return limit.Max, err == nil
}

func (c *Call) scopeOfGroup(group int) *Scope {
	if g := c.moves[move{group, group}]; g != nil && g.group.alive() {
		return g.scope
	}
	return nil
}

// Lead runs fork, whose child must lead a new group and make that the owner of
// the descriptors in arm before it does anything else. The group joins s.
func (s *Scope) Lead(fork func(arm []int) (int, error)) (int, error) {
	d, err := newDeadMan(volleys)
	if err == nil && !s.Survives {
		err = d.arm()
	}
	if err != nil {
		d.discard()
		return 0, fmt.Errorf("cannot make the dead man's switch: %w", err)
	}
	c := s.call
	c.mu.Lock()
	defer c.mu.Unlock()
	pid := 0
	if err = ErrEnded; !s.ended() {
		pid, err = fork(d.ends)
	}
	if pid == 0 {
		d.discard()
	} else {
		c.record(move{pid, pid}, &guard{scope: s, group: d})
	}
	return pid, err
}

// Move lets a process of s enter a group, a new one if that is its own id. The
// group belongs to into, which is s or a scope nested in it. Any other group
// could be the caller's, which must never be armed.
func (s *Scope) Move(process, group int, into *Scope) error {
	c := s.call
	c.mu.Lock()
	defer c.mu.Unlock()
	if into.ended() {
		return unix.EPERM
	}
	g, err := newGuard(move{process, group}, into)
	switch {
	case err != nil:
	case c.scopeOf(process) != s || !g.process.alive():
		err = unix.ESRCH
	case group != process && (c.scopeOfGroup(group) != into || group == c.shared):
		err = unix.EPERM
	case !into.Survives:
		err = errors.Join(g.process.arm(), g.group.arm())
	}
	if err != nil {
		g.discard()
		return err
	}
	c.record(move{process, group}, g)
	return nil
}

// newGuard aims before the move is judged, so that what is judged is what is hit.
func newGuard(m move, s *Scope) (g *guard, err error) {
	g = &guard{scope: s}
	if g.process, err = newDeadMan(1); err == nil {
		g.group, err = newDeadMan(volleys)
	}
	switch {
	case err != nil || g.process.enclose(g.group) != nil:
		return g, unix.EAGAIN
	case g.process.aim(m.process) != nil:
		return g, unix.ESRCH
	case g.group.aim(-m.group) != nil:
		return g, unix.EPERM
	}
	return g, nil
}

func (c *Call) record(m move, g *guard) {
	if old := c.moves[m]; old != nil {
		old.discard()
	}
	c.moves[m] = g
	if len(c.moves) < c.pruneAt {
		return
	}
	for m, g := range c.moves {
		// In this order: while its leader lives, an empty group can come back.
		if !g.process.alive() && (m.process != m.group || !g.group.alive()) {
			g.discard()
			delete(c.moves, m)
		}
	}
	c.pruneAt = max(8, 2*len(c.moves))
}

// Join runs fork, whose child must take mark as its RLIMIT_LOCKS and enter the
// group that the call's members share. The first join runs anchor to make it.
func (s *Scope) Join(anchor func(arm []int) (int, error), fork func(group int, mark uint64) (int, error)) (int, error) {
	c := s.call
	if c.shared == 0 { // joins take turns, under the reaper's lock
		var limit unix.Rlimit
		_ = unix.Getrlimit(unix.RLIMIT_LOCKS, &limit)
		group, err := c.Root.Lead(anchor)
		if err != nil {
			return 0, err
		}
		c.mu.Lock()
		c.shared, c.lastMark, c.members = group, min(limit.Max, 1<<62), map[uint64]*Scope{}
		c.mu.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case s.ended():
		return 0, ErrEnded
	case c.lastMark == 0:
		return 0, errors.New("the call has had as many members as `ulimit -Hx` allows")
	}
	c.lastMark--
	s.mark, c.members[c.lastMark] = c.lastMark, s
	defer keepGoing(c.shared, s.mark)()
	return fork(c.shared, s.mark)
}

// keepGoing continues a member that is slow to reach its exec. The terminal stops
// a whole group, and a child stopped that early holds up its fork, and so all of us.
func keepGoing(shared int, mark uint64) (done func()) {
	const patience = 50 * time.Millisecond
	var forked atomic.Bool
	timer := time.AfterFunc(patience, func() {
		for ; !forked.Load(); time.Sleep(patience) {
			for _, pid := range allPids() {
				if group, _ := unix.Getpgid(pid); group != shared {
					continue
				}
				if its, ok := markOf(pid); ok && its == mark && !forked.Load() {
					_ = unix.Kill(pid, unix.SIGCONT)
				}
			}
		}
	})
	return func() {
		forked.Store(true)
		timer.Stop()
	}
}
