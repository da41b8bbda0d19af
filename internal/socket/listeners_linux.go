package socket

import (
	"bytes"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
)

// maxListeners bounds the listeners that are open at one time.
const maxListeners = 4096

// key is where a listener is found: a TCP port, a file or an abstract name.
type key struct {
	port uint16
	file beneath.ID
	name string
	kind int // a UNIX socket's type
}

// listener is one of the command's listening sockets.
type listener struct {
	owner *Rules
	addr  netip.Addr
	dual  bool // an IPv6 socket that takes IPv4 too
	pin   int  // a handle on its file, so that the inode's number is not reused

	inode uint64
	mu    sync.Mutex
	// watch is an epoll set of that one socket. Unlike a copy it does not keep
	// the socket open, and it is empty once the command has closed that.
	watch int
}

// alive reports whether it still listens. If not, its place may be a stranger's.
func (l *listener) alive() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	fd, err := unix.Open("/proc/self/fdinfo/"+strconv.Itoa(l.watch), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	var info [256]byte
	n, _ := unix.Read(fd, info[:])
	_ = unix.Close(fd)
	return poll(l.watch, unix.POLLIN) == 0 && bytes.Contains(info[:max(n, 0)], []byte("tfd:"))
}

func (l *listener) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = unix.Close(l.watch)
	_ = unix.Close(l.pin)
	l.watch, l.pin = -1, -1
}

type listeners struct {
	mu      sync.Mutex
	byKey   map[key][]*listener
	byInode map[uint64]key
	pruneAt int
}

// add takes over l, which stands for the listening socket s.
func (t *listeners) add(k key, s *sock, l *listener) (err error) {
	l.inode = inode(s.fd)
	l.watch, err = epollOf(s.fd, 0)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey == nil {
		t.byKey, t.byInode = map[key][]*listener{}, map[uint64]key{}
	}
	t.removeSocket(l.inode)
	if len(t.byInode) >= t.pruneAt {
		for k := range t.byKey {
			t.remove(k, func(o *listener) bool { return !o.alive() })
		}
		t.pruneAt = min(max(8, 2*len(t.byInode)), maxListeners)
	}
	if err != nil || len(t.byInode) == maxListeners {
		l.close()
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		return unix.ENOBUFS
	}
	t.byKey[k], t.byInode[l.inode] = append(t.byKey[k], l), k
	return nil
}

// forget drops the record of a socket that is put to another use, in which it
// would look alive again.
func (t *listeners) forget(s *sock) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byInode) > 0 {
		t.removeSocket(inode(s.fd))
	}
}

func (t *listeners) removeSocket(inode uint64) {
	if k, ok := t.byInode[inode]; ok {
		t.remove(k, func(l *listener) bool { return l.inode == inode })
	}
}

func (t *listeners) remove(k key, gone func(*listener) bool) {
	t.byKey[k] = slices.DeleteFunc(t.byKey[k], func(l *listener) bool {
		if !gone(l) {
			return false
		}
		l.close()
		delete(t.byInode, l.inode)
		return true
	})
	if len(t.byKey[k]) == 0 {
		delete(t.byKey, k)
	}
}

func (t *listeners) at(k key) []*listener {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.byKey[k])
}

func (t *listeners) has(inode uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, ok := t.byInode[inode]
	return ok
}

func (t *listeners) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for k := range t.byKey {
		t.remove(k, func(*listener) bool { return true })
	}
}
