package socket

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

// sock is our copy of one of the caller's sockets.
type sock struct {
	fd     int
	domain int
	relay  *relay // set if it stands in for a datagram socket
}

func (s *sock) close()     { _ = unix.Close(s.fd) }
func (s *sock) isIP() bool { return s.domain == unix.AF_INET || s.domain == unix.AF_INET6 }

func (s *sock) option(name int) int {
	value, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, name)
	return value
}

func (s *sock) blocks() bool {
	flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	return flags&unix.O_NONBLOCK == 0
}

// later answers with slow, which gets a copy of the socket that lasts that long.
func (s *sock) later(slow func(*sock) filter.Reply) filter.Reply {
	kept := *s
	var err error
	if kept.fd, err = dup(s.fd); err != nil {
		return filter.Fail(unix.ENOBUFS)
	}
	return filter.Later(func() filter.Reply {
		defer kept.close()
		return slow(&kept)
	})
}

func dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func inode(fd int) uint64 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	return st.Ino
}

// take copies the socket that is the call's first argument.
func (t *tables) take(c *filter.Call) (*sock, error) {
	var s sock
	var err error
	if t.host.CanTake {
		s.fd, err = c.Take(c.Int(0))
	} else {
		s.fd, err = t.vault.take(c)
	}
	if err != nil {
		return nil, err
	}
	if s.domain, err = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err == nil {
		err = c.Check()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	if s.domain == unix.AF_UNIX && !t.relays.none() {
		s.relay = t.relays.find(inode(s.fd))
	}
	return &s, nil
}

// socketInode identifies the call's first argument without copying it.
func socketInode(c *filter.Call) (uint64, error) {
	var st unix.Stat_t
	switch err := unix.Stat(c.Proc("fd/"+strconv.Itoa(c.Int(0))), &st); {
	case err == unix.ENOENT:
		return 0, unix.EBADF
	case err != nil:
		return 0, err
	case st.Mode&unix.S_IFMT != unix.S_IFSOCK:
		return 0, unix.ENOTSOCK
	}
	return st.Ino, nil
}

var errNotHeld = errors.New("the socket is connected, listening or inherited")

// vault stands in for pidfd_getfd, which Docker refuses. We make each socket,
// and keep a copy until it is connected or listens, or the command has closed it.
type vault struct {
	pids func() []int

	mu      sync.Mutex
	held    map[uint64]int
	sweepAt int
	timer   *time.Timer
	delay   time.Duration
}

// A closed socket may hold a port, so we look soon. Then ever more rarely, and
// in the end not at all, so that an idle supervisor does not wake.
const (
	firstSweep = 50 * time.Millisecond
	lastSweep  = 30 * time.Second
	leastSweep = 32
)

// hold takes over fd.
func (v *vault) hold(fd int) {
	v.mu.Lock()
	if v.held == nil {
		v.held = map[uint64]int{}
		v.timer = time.AfterFunc(firstSweep, v.sweep)
	}
	v.held[inode(fd)] = fd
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
	fd, ok := v.held[ino]
	if !ok {
		return -1, errNotHeld
	}
	return dup(fd)
}

// released reports whether the call's socket is a TCP one. If we do not hold
// it, we let it go because it had connected.
func (v *vault) released(c *filter.Call) bool {
	var protocol [16]byte
	n, _ := unix.Getxattr(c.Proc("fd/"+strconv.Itoa(c.Int(0))), "system.sockprotoname", protocol[:])
	return n >= 3 && string(protocol[:3]) == "TCP"
}

func (v *vault) empty() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.held) == 0
}

func (v *vault) release(s *sock) {
	if !v.empty() {
		v.drop(map[uint64]bool{inode(s.fd): true})
	}
}

func (v *vault) drop(inodes map[uint64]bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for ino := range inodes {
		if fd, ok := v.held[ino]; ok {
			_ = unix.Close(fd)
			delete(v.held, ino)
		}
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
			dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				if link, _ := os.Readlink(dir + entry.Name()); len(link) > len("socket:[]") && link[0] == 's' {
					ino, _ := strconv.ParseUint(link[len("socket:["):len(link)-1], 10, 64)
					delete(unseen, ino)
				}
			}
		}
	}
	v.drop(unseen)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.sweepAt = 2 * len(v.held)
	if v.delay = min(2*v.delay, lastSweep); len(v.held) > 0 && v.delay < lastSweep {
		v.timer.Reset(v.delay)
	}
}
