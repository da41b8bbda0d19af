package socket

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// useDatagram makes a relay look like the socket that it stands in for. On any
// other socket these calls go on, since none of those can send to an address.
func (r *Rules) useDatagram(c beneath.Caller) filter.Reply {
	if r.relays.none() && (c.Name != "sendto" || r.ipOpen) {
		return filter.Continue()
	}
	s, err := r.take(c.Call)
	if err != nil {
		return filter.Continue()
	}
	defer s.close()
	y := s.relay
	switch {
	case y == nil && c.Name == "sendto" && s.domain == unix.AF_UNIX:
		if to, err := readAddress(c.Call, c.Args[4], c.Int(5)); err == nil && to.isIP() {
			return deny(spec.UDP, to.ip())
		}
		fallthrough
	case y == nil:
		return filter.Continue()
	}
	switch c.Name {
	case "sendto", "sendmsg", "sendmmsg":
		return y.answerSend(r, c, s)
	case "recvfrom", "recvmsg", "recvmmsg":
		return y.answerReceive(c.Call, s)
	}
	if y.domain == unix.AF_UNIX && c.Name != "getsockopt" {
		return filter.Continue()
	}
	return y.describe(c.Call)
}

// message is struct mmsghdr. A plain msghdr ends before length.
type message struct {
	name           uint64
	nameSize, _    uint32
	parts, count   uint64
	_, controlSize uint64
	flags, _       uint32
	length, _      uint32
}

const plainMessage = unsafe.Offsetof(message{}.length)

// maxVector is the kernel's limit on the parts, or the messages, of one call.
const maxVector = 1024

// part is struct iovec.
type part struct{ at, size uint64 }

// readMessage reads the message at an address, or makes one of the arguments of
// sendto or recvfrom.
func readMessage(c *filter.Call, at uint64) (m message, parts []part, err error) {
	if c.Name == "sendto" || c.Name == "recvfrom" {
		return message{name: c.Args[4], nameSize: uint32(c.Args[5])}, []part{{c.Args[1], c.Args[2]}}, nil
	}
	if err := c.Read(at, filter.Bytes(&m)[:plainMessage]); err != nil {
		return m, nil, err
	}
	if m.count > maxVector {
		return m, nil, unix.EMSGSIZE
	}
	parts = make([]part, m.count)
	return m, parts, c.Read(m.parts, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(parts))), m.count*16))
}

func (y *relay) answerSend(r *Rules, c beneath.Caller, s *sock) filter.Reply {
	count, flags, several := 1, c.Int(3), c.Name == "sendmmsg"
	if several {
		count = int(min(uint32(c.Args[2]), maxVector))
	} else if c.Name == "sendmsg" {
		flags = c.Int(2)
	}
	var reply filter.Reply
	for i := range count {
		at := c.Args[1] + uint64(i)*uint64(unsafe.Sizeof(message{}))
		o, refusal := y.readOutgoing(r, c, at)
		if o == nil && i == 0 {
			return refusal
		} else if o == nil {
			break
		}
		send := func(*sock) error { return y.send(o) }
		answer := func(_ *sock, err error) filter.Reply {
			o.to.close()
			if size := uint32(len(o.datagram)); several && err == nil {
				return filter.Return(i+1, c.Write(at+uint64(plainMessage), filter.Bytes(&size)))
			}
			return filter.Return(len(o.datagram), err)
		}
		switch err := send(s); {
		case err == nil:
			reply = answer(s, nil)
		case i > 0: // the caller learns why when it sends the rest
			o.to.close()
			return reply
		case err == unix.EAGAIN && flags&unix.MSG_DONTWAIT == 0 && s.blocks():
			return s.await(c.Call, blocked{timeout: unix.SO_SNDTIMEO, try: send, busy: err, answer: answer})
		default:
			return answer(s, err)
		}
	}
	return reply
}

// outgoing is our copy of a datagram. If it had an address, that has been judged.
type outgoing struct {
	datagram []byte
	to       route
}

// readOutgoing returns a message of the caller's, or else nil and the answer.
func (y *relay) readOutgoing(r *Rules, c beneath.Caller, at uint64) (*outgoing, filter.Reply) {
	m, parts, err := readMessage(c.Call, at)
	var o outgoing
	for i := 0; err == nil && i < len(parts); i++ {
		if err = unix.EMSGSIZE; parts[i].size < uint64(maxDatagram-len(o.datagram)) {
			o.datagram = append(o.datagram, make([]byte, parts[i].size)...)
			err = c.Read(parts[i].at, o.datagram[len(o.datagram)-int(parts[i].size):])
		}
	}
	var to address
	if err == nil && m.name != 0 && m.nameSize != 0 {
		to, err = readAddress(c.Call, m.name, int(m.nameSize))
	}
	if err == nil {
		err = c.Check()
	}
	if err != nil {
		return nil, filter.Fail(err)
	}
	if to != nil {
		var refusal filter.Reply
		if o.to, refusal = y.route(r, c, to); o.to.send == nil {
			return nil, refusal
		}
	}
	return &o, filter.Reply{}
}

// send sends a datagram, after those that were written before it.
func (y *relay) send(o *outgoing) error {
	if err := y.flush(); err != nil {
		return err
	}
	y.sending.Lock()
	defer y.sending.Unlock()
	switch {
	case o.to.send != nil:
		return o.to.send(o.datagram)
	case y.connected.send != nil:
		return y.connected.send(o.datagram)
	case y.domain == unix.AF_UNIX:
		return unix.ENOTCONN
	}
	return unix.EDESTADDRREQ
}

func (y *relay) answerReceive(c *filter.Call, s *sock) filter.Reply {
	flags := c.Int(3)
	if c.Name == "recvmsg" {
		flags = c.Int(2)
	}
	if flags&unix.MSG_ERRQUEUE != 0 {
		return filter.Fail(unix.EAGAIN)
	}
	var n int
	receive := func(s *sock) (err error) { n, err = y.receive(c, s, flags); return err }
	answer := func(_ *sock, err error) filter.Reply { return filter.Return(n, err) }
	if err := receive(s); err != unix.EAGAIN || flags&unix.MSG_DONTWAIT != 0 || !s.blocks() {
		return answer(s, err)
	}
	return s.await(c, blocked{timeout: unix.SO_RCVTIMEO, events: unix.EPOLLIN, try: receive, busy: unix.EAGAIN, answer: answer})
}

// receive gives the caller one datagram and its source, without waiting.
func (y *relay) receive(c *filter.Call, s *sock, flags int) (int, error) {
	m, parts, err := readMessage(c, c.Args[1])
	if err != nil {
		return 0, err
	}
	buffer := buffers.Get().(*[maxDatagram]byte)
	defer buffers.Put(buffer)
	size, from, err := y.dequeue(s, buffer[:], flags&unix.MSG_PEEK)
	rest := buffer[:max(size, 0)]
	for i := 0; err == nil && i < len(parts); i++ {
		n := min(parts[i].size, uint64(len(rest)))
		err = c.Write(parts[i].at, rest[:n])
		rest = rest[n:]
	}
	if err != nil {
		return 0, err
	}
	if flags&unix.MSG_TRUNC == 0 {
		size -= len(rest)
	}
	if c.Name == "recvfrom" {
		return size, writeSized(c, m.name, c.Args[5], from)
	}
	if m.name != 0 {
		err = c.Write(m.name, from[:min(len(from), int(m.nameSize))])
		m.nameSize = uint32(len(from))
	}
	if m.controlSize, m.flags, m.length = 0, 0, uint32(size); len(rest) > 0 {
		m.flags = unix.MSG_TRUNC
	}
	header := filter.Bytes(&m)
	if c.Name == "recvmmsg" {
		size = 1
	} else {
		header = header[:plainMessage]
	}
	if err == nil {
		err = c.Write(c.Args[1], header)
	}
	return size, err
}

func (y *relay) dequeue(s *sock, buffer []byte, peek int) (int, address, error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	// A plain read takes datagrams without us. What is still queued tells how many.
	first := len(y.sources)
	for left := queued(s.fd); first > 0 && y.sources[first-1].size <= left; first-- {
		left -= y.sources[first-1].size
	}
	y.sources = y.sources[first:]
	n, _, err := unix.Recvfrom(s.fd, buffer, peek|unix.MSG_DONTWAIT)
	for err == nil && len(y.sources) > 1 && y.sources[0].size != n {
		y.sources = y.sources[1:] // empty ones, which the count cannot show
	}
	if err != nil || len(y.sources) == 0 {
		return n, y.peer, err
	}
	from := y.sources[0].from
	if peek == 0 {
		y.sources = y.sources[1:]
	}
	return n, from, nil
}

// describe answers the calls that ask about the socket, or set an IP option.
func (y *relay) describe(c *filter.Call) filter.Reply {
	y.mu.Lock()
	peer := y.peer
	y.mu.Unlock()
	switch c.Name {
	case "setsockopt":
		return filter.Return(0, nil)
	case "getpeername":
		if peer == nil {
			return filter.Fail(unix.ENOTCONN)
		}
		return filter.Fail(writeSized(c, c.Args[1], c.Args[2], peer))
	case "getsockname":
		return filter.Fail(writeSized(c, c.Args[1], c.Args[2], y.local(peer)))
	}
	value := 0
	switch option := [2]int{c.Int(1), c.Int(2)}; {
	case option == [2]int{unix.SOL_SOCKET, unix.SO_TYPE}:
		value = unix.SOCK_DGRAM
	case option == [2]int{unix.SOL_SOCKET, unix.SO_DOMAIN}:
		value = y.domain
	case option == [2]int{unix.SOL_SOCKET, unix.SO_PROTOCOL} && y.domain != unix.AF_UNIX:
		value = unix.IPPROTO_UDP
	}
	return filter.Fail(writeSized(c, c.Args[3], c.Args[4], binary.NativeEndian.AppendUint32(nil, uint32(value))))
}

// local is the real socket's port, at the address from which peer is reached.
func (y *relay) local(peer address) address {
	addr, port := y.wildcard(), uint16(0)
	if wire, err := y.openWire(); err == nil {
		_ = with(wire, func(fd int) error { port = localAddress(fd).ip().Port(); return nil })
	}
	if peer != nil {
		addr = loopback(peer.reached().Addr().Is4())
		if source, err := y.sourceFor(peer); err == nil {
			addr = source
		}
	}
	return ipAddress(y.domain, netip.AddrPortFrom(addr, port))
}
