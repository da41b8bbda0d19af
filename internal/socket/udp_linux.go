package socket

import (
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// openWire returns the real socket. Only those to whom it has sent can answer.
func (y *relay) openWire() (*os.File, error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	switch {
	case y.closed:
		return nil, unix.EPIPE
	case y.wire != nil:
		return y.wire, nil
	}
	fd, err := y.rules.gate.Socket(y.domain, unix.SOCK_DGRAM)
	if err != nil {
		return nil, err
	}
	_ = ipAddress(y.domain, netip.AddrPortFrom(y.wildcard(), 0)).call(unix.SYS_BIND, fd)
	_ = unix.SetNonblock(fd, true)
	wire := os.NewFile(uintptr(fd), "datagrams")
	y.wire, y.peers = wire, map[netip.AddrPort]bool{}
	go func() { _ = whenReadable(wire, y.passReplies) }()
	return wire, nil
}

// passReplies empties the real socket. What the command has no room for is lost.
func (y *relay) passReplies(fd int) (done bool) {
	buffer := buffers.Get().(*[maxDatagram]byte)
	defer buffers.Put(buffer)
	for {
		n, from, err := unix.Recvfrom(fd, buffer[:], unix.MSG_DONTWAIT)
		if err != nil {
			return false
		}
		sender := ipOf(from)
		y.mu.Lock()
		known, closed := y.peers[sender] && (y.peer == nil || y.peer.reached() == sender), y.closed
		y.mu.Unlock()
		if closed {
			return true
		}
		if known {
			_ = y.deliver(buffer[:n], ipAddress(y.domain, sender))
		}
	}
}

func (y *relay) wildcard() netip.Addr {
	if y.domain == unix.AF_INET {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}

func (y *relay) sendIP(datagram []byte, to netip.AddrPort) error {
	wire, err := y.openWire()
	if err != nil {
		return err
	}
	y.mu.Lock()
	if len(y.peers) == maxPeers {
		clear(y.peers)
	}
	y.peers[to] = true
	y.mu.Unlock()
	return with(wire, func(fd int) error { return ipAddress(y.domain, to).send(fd, datagram) })
}

// sourceFor is the address from which peer is reached. Connecting a datagram
// socket only looks up the route.
func (y *relay) sourceFor(peer address) (netip.Addr, error) {
	fd, err := y.rules.gate.Socket(y.domain, unix.SOCK_DGRAM)
	if err != nil {
		return netip.Addr{}, err
	}
	defer func() { _ = unix.Close(fd) }()
	if err := peer.call(unix.SYS_CONNECT, fd); err != nil {
		return netip.Addr{}, err
	}
	return localAddress(fd).ip().Addr(), nil
}
