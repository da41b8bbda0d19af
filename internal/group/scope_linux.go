package group

import (
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Scope is the processes under one set of rules: a run, a member of a call or
// a nested run, with the scopes nested in it.
type Scope struct {
	Usage Usage
	// Survives leaves its switches unarmed until they are fired on purpose.
	Survives bool

	call   *Call
	parent *Scope
	mark   uint64 // of a member in the shared group
	killed bool
}

// Nest makes an empty scope inside s.
func (s *Scope) Nest() *Scope { return &Scope{call: s.call, parent: s, Usage: Usage{parent: &s.Usage}} }

// Contains reports whether other is s or nested in it.
func (s *Scope) Contains(other *Scope) bool {
	for other != nil && other != s {
		other = other.parent
	}
	return other != nil
}

func (s *Scope) ended() bool { return s != nil && (s.killed || s.parent.ended()) }

// Holds reports whether a process or thread is in s.
func (s *Scope) Holds(pid int) bool { return s.Contains(s.call.ScopeOf(pid)) }

// HoldsGroup reports whether a whole process group is in s.
func (s *Scope) HoldsGroup(group int) bool {
	s.call.mu.RLock()
	defer s.call.mu.RUnlock()
	return s.Contains(s.call.scopeOfGroup(group))
}

// Pids lists the processes, zombies too. It goes through all of /proc: asking
// for a process's group is far cheaper than following its children.
func (s *Scope) Pids() []int {
	return slices.DeleteFunc(allPids(), func(pid int) bool { return !s.Holds(pid) })
}

// proc stays open, or a command could hide by using up our descriptors.
var proc struct {
	sync.Mutex
	dir *os.File
}

func allPids() []int {
	proc.Lock()
	if proc.dir == nil {
		proc.dir, _ = os.Open("/proc")
	}
	_, _ = proc.dir.Seek(0, io.SeekStart)
	names, _ := proc.dir.Readdirnames(-1)
	proc.Unlock()
	var pids []int
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		pid, _ := strconv.Atoi(name)
		pids = append(pids, pid)
	}
	return pids
}

// SignalGroup signals those processes of a group that are in s, and reports
// whether there were any.
func (s *Scope) SignalGroup(group int, sig unix.Signal) (found bool) {
	if s.HoldsGroup(group) {
		return unix.Kill(-group, sig) == nil
	}
	for _, pid := range s.Pids() {
		pidfd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			continue
		}
		if its, _ := unix.Getpgid(pid); its == group && s.Holds(pid) {
			found = unix.PidfdSendSignal(pidfd, sig, nil, 0) == nil || found
		}
		_ = unix.Close(pidfd)
	}
	return found
}

// Signal signals every process.
func (s *Scope) Signal(sig unix.Signal) {
	for _, group := range s.Groups() {
		s.SignalGroup(group, sig)
	}
}

// Groups lists the process groups that are not empty.
func (s *Scope) Groups() (groups []int) {
	c := s.call
	c.mu.RLock()
	defer c.mu.RUnlock()
	for m, g := range c.moves {
		if m.process == m.group && (s.Contains(g.scope) || s.mark != 0 && m.group == c.shared) && g.group.alive() {
			groups = append(groups, m.group)
		}
	}
	return groups
}

// Kill kills every process, and lets no new one in.
func (s *Scope) Kill() {
	c := s.call
	c.mu.Lock()
	s.killed = true
	for _, g := range c.moves {
		if s.Contains(g.scope) {
			g.process.fire()
		}
	}
	for m, g := range c.moves {
		// No fork can slip past this, and the id is the group's while that has a process.
		if s.Contains(g.scope) && g.group.alive() {
			_ = unix.Kill(-m.group, unix.SIGKILL)
		}
	}
	mark, shared := s.mark, c.shared
	c.mu.Unlock()
	// A member has no group to itself. One that forks faster than this can
	// follow ends with the call; one with limits of its own is never here.
	for mark != 0 && s.SignalGroup(shared, unix.SIGKILL) {
		nap(pause)
	}
}

// pause is how long to give processes that are dying and are not yet ours to reap.
const pause, longestPause = 100 * time.Microsecond, 100 * time.Millisecond

// nap sleeps for less than the millisecond that time.Sleep would round up to.
func nap(d time.Duration) {
	span := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&span, nil)
}

// End kills every process, and returns once all have been reaped.
func (s *Scope) End() {
	s.Kill()
	c := s.call
	c.mu.Lock()
	left := map[move]*guard{}
	for m, g := range c.moves {
		if s.Contains(g.scope) {
			left[m] = g
		}
	}
	shared := c.shared
	c.mu.Unlock()
	if s == c.Root && shared != 0 {
		_, _ = unix.Wait4(shared, nil, unix.WCLONE, nil)
	}
	for m, g := range left {
		// No wait may block: a move that was let through can still take a dying
		// process out of its group, and a parent outside the scope may never reap.
		// Until the root ends, reaping is for Wait or Background alone. Wait would
		// sleep on if its child were reaped here.
		for wait := pause; c.lasts(m, g); {
			if s != c.Root || !c.Reaper.reap(unix.WNOHANG) {
				nap(wait)
				wait = min(wait+wait/4, longestPause)
			}
		}
	}
	s.Forget()
}

// lasts reports whether a killed move has a process left, and drops it if not.
func (c *Call) lasts(m move, g *guard) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.moves[m] == g && !g.alive() {
		g.process.close()
		g.group.close()
		delete(c.moves, m)
	}
	return c.moves[m] == g
}

// Forget drops a member whose processes are all gone.
func (s *Scope) Forget() {
	s.call.mu.Lock()
	defer s.call.mu.Unlock()
	delete(s.call.members, s.mark)
}
