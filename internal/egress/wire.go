package egress

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// A broker greets each client with a reply, then answers its requests in turn,
// each at once. The reply to a look-up is a pipe on which the answer comes
// later, so nothing is ever waited for on the connection itself.
//
// A frame is a header (version, op, arg, the body's length in four bytes), the
// body, and at most one descriptor.
const (
	wireVersion = 1
	headerSize  = 7

	maxRequest  = 256
	maxHandOver = 16 << 20
	maxOutcome  = 64 << 10
	maxLookups  = 64 // in flight, for each client

	noFD = -1
)

type op uint8

const (
	opReply    op = iota // arg is an errno; the descriptor is a socket or a pipe
	opSocket             // the body is the domain and the type
	opAdmit              // arg is the protocol, the body the destination
	opConnect            // the same, with the socket
	opLookup             // arg is the family, the body the name
	opHandOver           // the body is a handOver, the descriptor the listener
)

var errMalformed = errors.New("malformed message")

type frame struct {
	op   op
	arg  uint8
	body []byte
	fd   int
}

// outcome is the end of a look-up.
type outcome struct {
	Answer           Answer
	Denied, NotFound bool
	Failure          string
}

// handOver is a run that has no supervisor of its own.
type handOver struct {
	Network spec.Network
	Policy  []byte
}

// peer is the process at the other end of a connection.
type peer struct{ pid, uid int }

func (f frame) encode() []byte {
	b := append(make([]byte, 0, headerSize+len(f.body)), wireVersion, byte(f.op), f.arg)
	return append(binary.BigEndian.AppendUint32(b, uint32(len(f.body))), f.body...)
}

func decodeFrame(r io.Reader) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f := frame{op: op(header[1]), arg: header[2], fd: noFD}
	size, limit := binary.BigEndian.Uint32(header[3:]), uint32(maxRequest)
	if f.op == opHandOver {
		limit = maxHandOver
	}
	if header[0] != wireVersion || f.op > opHandOver || size > limit {
		return frame{}, errMalformed
	}
	// The body grows as it arrives, so a length alone claims no memory.
	body, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if f.body = body; err == nil && len(body) < int(size) {
		err = io.ErrUnexpectedEOF
	}
	return f, err
}

func destFrame(o op, p spec.Proto, to netip.AddrPort, fd int) frame {
	body, _ := to.MarshalBinary() // never fails
	return frame{op: o, arg: uint8(p), body: body, fd: fd}
}

func (f frame) dest() (p spec.Proto, to netip.AddrPort, err error) {
	if to.UnmarshalBinary(f.body) != nil {
		return 0, to, unix.EINVAL
	}
	return spec.Proto(f.arg), to, nil
}

// link carries frames over a UNIX stream socket, for one goroutine at a time.
type link struct {
	conn    syscall.RawConn
	passed  []int // descriptors that came with the frame being read
	control [32]byte
}

// send never waits for a non-blocking socket: a client that lets its replies
// pile up is dropped.
func (l *link) send(f frame) error {
	var fds []int
	if f.fd != noFD {
		fds = []int{f.fd}
	}
	var err error
	closed := l.conn.Control(func(fd uintptr) { err = wire.Write(int(fd), f.encode(), fds...) })
	return cmp.Or(closed, err)
}

// receive returns the next frame, whose descriptor the caller must close.
func (l *link) receive() (frame, error) {
	l.passed = l.passed[:0]
	f, err := decodeFrame(l)
	if err != nil {
		wire.CloseAll(l.passed)
		return frame{fd: noFD}, err
	}
	if len(l.passed) > 0 {
		f.fd = l.passed[0]
	}
	return f, nil
}

// Read reads bytes, and sets aside the descriptors that come with them.
func (l *link) Read(p []byte) (n int, err error) {
	waitErr := l.conn.Read(func(fd uintptr) bool {
		var fds []int
		n, fds, err = wire.Read(int(fd), p, l.control[:])
		l.passed = append(l.passed, fds...)
		return err != unix.EAGAIN
	})
	if len(l.passed) > 1 {
		return 0, errMalformed
	}
	return n, cmp.Or(err, waitErr)
}

func (l *link) peer() (p peer, err error) {
	closed := l.conn.Control(func(fd uintptr) { p, err = peerOf(int(fd)) })
	return p, cmp.Or(closed, err)
}

func closeFD(fd int) {
	if fd != noFD {
		_ = unix.Close(fd)
	}
}
