package answer

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/confine"
	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/probe"
	"gosandbox/internal/socket"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// Adopt answers the socket calls of a run that has no supervisor, until it ends.
func Adopt(listener int, policy []byte, gate egress.Gate) {
	var s spec.Spec
	if !isListener(listener) || wire.Decode(policy, &s) != nil || !wellFormed(&s) {
		_ = unix.Close(listener)
		return
	}
	// Whatever the client says, the broker's rules apply.
	s.Network.Share = false
	host := probe.Look()
	var callers callers
	rules := socket.New(host, &s, gate, callers.list)
	defer rules.Close()
	l := filter.Listener{Prepare: func() error { return confine.LimitThread(host) }}
	l.Answer = func(c *filter.Call) filter.Reply {
		// We act with our own credentials, so only for our own user.
		var owner unix.Stat_t
		if unix.Stat(c.Proc(""), &owner) != nil || int(owner.Uid) != unix.Geteuid() || c.Class < filter.Address || c.Class > filter.DatagramUse {
			return filter.Fail(unix.EACCES)
		}
		root, err := unix.Open(c.Proc("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return filter.Fail(unix.EACCES)
		}
		defer func() { _ = unix.Close(root) }()
		if !host.CanTake {
			callers.add(c.Pid())
		}
		return rules.Answer(beneath.Caller{Call: c, Root: root, CanTake: host.CanTake})
	}
	l.Serve(listener)
}

// isListener reports whether fd is a seccomp listener. Any other file could be
// ready for ever, and keep a thread spinning.
func isListener(fd int) bool {
	name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return name == "anon_inode:seccomp notify"
}

// callers is the processes that have made a call, since we know no others.
type callers struct {
	mu   sync.Mutex
	pids map[int]bool
}

func (c *callers) add(pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pids == nil {
		c.pids = map[int]bool{}
	}
	c.pids[pid] = true
}

func (c *callers) list() []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.pids, func(pid int, _ bool) bool { _, err := unix.Getpgid(pid); return err != nil })
	return slices.Collect(maps.Keys(c.pids))
}
