package socket

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

var errNotHeld = errors.New("the socket is connected, listening or inherited")

// vault stands in for pidfd_getfd, which Docker refuses. We make each socket,
// and keep a copy until it is connected or listens, or the command has closed it.
type vault struct {
	pids func() []int

	mu      sync.Mutex
	held    map[uint64]*held // by inode
	sweepAt int
	timer   *time.Timer
	delay   time.Duration
}

// held is a socket in the vault. One with no descriptor has connected, and its
// caller, who was interrupted, has yet to hear of that.
type held struct {
	fd         int
	connecting watch
}

func (h *held) close() {
	h.connecting.close()
	_ = unix.Close(h.fd)
	*h = held{fd: -1}
}

// A closed socket may hold a port, so we look soon. Then ever more rarely, and
// in the end not at all, so that an idle supervisor does not wake.
const (
	firstSweep = 50 * time.Millisecond
	lastSweep  = 30 * time.Second
	leastSweep = 128
)

// hold takes over fd.
func (v *vault) hold(fd int) {
	v.mu.Lock()
	if v.held == nil {
		v.held = map[uint64]*held{}
		v.timer = time.AfterFunc(firstSweep, v.sweep)
	}
	v.held[inode(fd)] = &held{fd: fd}
	if v.delay != firstSweep {
		v.delay = firstSweep
		v.timer.Reset(v.delay)
	}
	full := len(v.held) > max(leastSweep, v.sweepAt)
	v.mu.Unlock()
	if full {
		v.sweep()
	}
}

func (v *vault) take(c *filter.Call) (int, error) {
	ino, err := socketInode(c)
	if err != nil {
		return -1, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if h := v.held[ino]; h != nil && h.fd >= 0 {
		return dup(h.fd)
	}
	return -1, errNotHeld
}

// redeem reports, once, that the call's socket connected while its caller was away.
func (v *vault) redeem(c *filter.Call) bool {
	ino, _ := socketInode(c)
	v.mu.Lock()
	defer v.mu.Unlock()
	h := v.held[ino]
	return h != nil && h.fd < 0 && v.drop(ino)
}

func (v *vault) empty() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.held) == 0
}

func (v *vault) release(s *sock) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.held) > 0 {
		v.drop(inode(s.fd))
	}
}

// releaseOnceConnected lets go of a socket that is connecting, so that the
// command's close is a close. One that fails stays, to be tried again. owed says
// that the caller may repeat its call, and must then hear of success.
func (v *vault) releaseOnceConnected(s *sock, owed bool) {
	if v.empty() {
		return
	}
	ino := inode(s.fd)
	v.mu.Lock()
	defer v.mu.Unlock()
	h := v.held[ino]
	settled := func() bool {
		ready := poll(h.fd, unix.POLLOUT) != 0
		if _, err := unix.Getpeername(h.fd); err == nil && owed {
			h.close()
		} else if err == nil {
			v.drop(ino)
		}
		return ready || h.fd < 0
	}
	if h == nil || settled() {
		return
	}
	w, err := newWatch(h.fd, unix.EPOLLOUT)
	if err != nil {
		return // a sweep will find it
	}
	h.connecting.close()
	h.connecting = w
	go func() {
		defer w.close()
		if w.wait(time.Time{}) == nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			settled()
		}
	}()
}

// drop reports whether the socket was held. The caller has the lock.
func (v *vault) drop(ino uint64) bool {
	h, ok := v.held[ino]
	if ok {
		h.close()
		delete(v.held, ino)
	}
	return ok
}

func (v *vault) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for ino := range v.held {
		v.drop(ino)
	}
}

// sweep drops the sockets that no process has any more.
func (v *vault) sweep() {
	unseen := map[uint64]bool{}
	v.mu.Lock()
	for ino := range v.held {
		unseen[ino] = true
	}
	v.mu.Unlock()
	// Twice, as a socket can pass to a new process behind our back.
	for round := 0; round < 2 && len(unseen) > 0; round++ {
		for _, pid := range v.pids() {
			for _, ino := range socketsOf(pid) {
				delete(unseen, ino)
			}
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for ino := range unseen {
		v.drop(ino)
	}
	v.sweepAt = 2 * len(v.held)
	if v.delay = min(2*v.delay, lastSweep); len(v.held) > 0 && v.delay < lastSweep {
		v.timer.Reset(v.delay)
	}
}

func socketsOf(pid int) (inodes []uint64) {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		link, _ := os.Readlink(dir + entry.Name())
		if number, ok := strings.CutPrefix(link, "socket:["); ok {
			ino, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
			inodes = append(inodes, ino)
		}
	}
	return inodes
}
