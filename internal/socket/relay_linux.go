package socket

import (
	"maps"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Limits on one supervisor.
const (
	maxRelays   = 4096 // datagram sockets
	maxLookups  = 256  // DNS queries and connections under way
	maxPeers    = 4096 // that may answer one socket
	maxSources  = 1024 // remembered for datagrams not yet read
	maxDatagram = 1 << 16
)

// relay stands in for a datagram socket, whose sendmsg a filter cannot judge.
// The command holds one end of a socket pair, so whatever it sends comes to us.
// The rest is emulation, and no fault in that can let a datagram out.
type relay struct {
	rules  *Rules
	domain int
	inode  uint64   // of the command's end
	ours   *os.File // the other end

	sending   sync.Mutex // keeps datagrams in order, and comes before mu
	connected route

	mu      sync.Mutex
	name    string   // that a UNIX socket is bound to
	peer    address  // that an IP socket is connected to
	wire    *os.File // the real UDP socket, once one is needed
	peers   map[netip.AddrPort]bool
	sources []source
	closed  bool
}

// source is where a datagram that waits in the pair came from.
type source struct {
	from address
	size int
}

type relays struct {
	count, lookups atomic.Int32

	mu      sync.Mutex
	byInode map[uint64]*relay
	byName  map[string]*relay
}

func (t *relays) none() bool { return t.count.Load() == 0 }

func (t *relays) find(inode uint64) *relay {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byInode[inode]
}

func (t *relays) named(name string) *relay {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byName[name]
}

// lastWords is how long the end of a run waits for receivers that have no room.
const lastWords = time.Second

// close sends what the command wrote just before it ended.
func (t *relays) close() {
	t.mu.Lock()
	all := slices.Collect(maps.Values(t.byInode))
	t.mu.Unlock()
	deadline := time.Now().Add(lastWords)
	for _, y := range all {
		for pause := backoff(0); y.flush() == unix.EAGAIN && time.Now().Before(deadline); {
			pause.sleep()
		}
		_ = y.ours.Close()
	}
}

// resolve runs a look-up beside the calls, unless too many are under way.
func (t *relays) resolve(lookup func()) bool {
	if t.lookups.Add(1) > maxLookups {
		t.lookups.Add(-1)
		return false
	}
	go func() {
		defer t.lookups.Add(-1)
		lookup()
	}()
	return true
}

// newRelay returns the command's end of a new relay.
func (r *Rules) newRelay(domain int) (int, error) {
	t := &r.relays
	if t.count.Load() >= maxRelays {
		return -1, unix.ENOBUFS
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	y := &relay{rules: r, domain: domain, inode: inode(pair[0]), ours: os.NewFile(uintptr(pair[1]), "relay")}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byInode == nil {
		t.byInode, t.byName = map[uint64]*relay{}, map[string]*relay{}
	}
	t.byInode[y.inode] = y
	t.count.Add(1)
	go y.forward()
	return pair[0], nil
}

// forward sends on what the command writes, until it closes its end.
func (y *relay) forward() {
	defer y.close()
	_ = whenReadable(y.ours, func(int) bool { return y.flushAll() != nil })
}

// flushAll is flush, but waits for the receiver. Meanwhile the pair fills up,
// and the command waits too.
func (y *relay) flushAll() error {
	for pause := backoff(0); ; pause.sleep() {
		if err := y.flush(); err != unix.EAGAIN {
			return err
		}
	}
}

var buffers = sync.Pool{New: func() any { return new([maxDatagram]byte) }}

// flush sends what the command has written with no address. It returns EAGAIN
// if the receiver has no room, and EPIPE once nothing more can come.
func (y *relay) flush() error {
	y.sending.Lock()
	defer y.sending.Unlock()
	buffer := buffers.Get().(*[maxDatagram]byte)
	defer buffers.Put(buffer)
	return with(y.ours, func(fd int) error {
		for {
			n, _, err := unix.Recvfrom(fd, buffer[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
			switch {
			case err == unix.EAGAIN:
				return nil
			case err == unix.ECONNRESET: // it left a reply unread
				continue
			case err != nil || n == 0 && queued(fd) == 0 && poll(fd, unix.POLLRDHUP)&unix.POLLRDHUP != 0:
				return unix.EPIPE
			case y.connected.send != nil && y.connected.send(buffer[:n]) == unix.EAGAIN:
				return unix.EAGAIN
			}
			for err = unix.ECONNRESET; err == unix.ECONNRESET; {
				_, _, err = unix.Recvfrom(fd, nil, unix.MSG_DONTWAIT)
			}
		}
	})
}

// queued is how many bytes wait to be read.
func queued(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.SIOCINQ)
	return int(n)
}

func (y *relay) close() {
	y.setRoute(route{}, nil)
	t := &y.rules.relays
	t.mu.Lock()
	y.mu.Lock()
	delete(t.byInode, y.inode)
	if t.byName[y.name] == y {
		delete(t.byName, y.name)
	}
	t.count.Add(-1)
	y.closed = true
	y.mu.Unlock()
	t.mu.Unlock()
	_, _ = y.ours.Close(), y.wire.Close()
}

// setRoute says where datagrams with no address go.
func (y *relay) setRoute(to route, peer address) {
	y.sending.Lock()
	defer y.sending.Unlock()
	y.mu.Lock()
	defer y.mu.Unlock()
	y.connected.close()
	if y.connected, y.peer = to, peer; y.closed {
		to.close()
	}
}

// deliver hands the command a datagram, or returns EAGAIN if its queue is full.
func (y *relay) deliver(datagram []byte, from address) error {
	y.mu.Lock()
	defer y.mu.Unlock()
	err := sendOn(y.ours, datagram)
	if err == nil {
		y.sources = append(y.sources[max(0, len(y.sources)+1-maxSources):], source{from, len(datagram)})
	}
	return err
}

func sendOn(socket *os.File, datagram []byte) error {
	return with(socket, func(fd int) error { return unix.Send(fd, datagram, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) })
}
