package egress

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// TypeMask leaves out the flags that Linux takes with a socket's type.
const TypeMask = 0xf

// session is the broker's side of one client.
type session struct {
	server  *Server
	link    link
	peer    peer
	gate    *gate
	lookups atomic.Int32
}

// run greets the client and serves it until it leaves or breaks the protocol.
func (c *session) run(ctx context.Context) {
	for err := c.reply(noFD, nil); err == nil; {
		var request frame
		if request, err = c.link.receive(); err == nil {
			err = c.reply(c.handle(ctx, request))
		}
	}
}

// reply sends a result, and closes fd.
func (c *session) reply(fd int, result error) error {
	defer closeFD(fd)
	var errno unix.Errno
	if result != nil && !errors.As(result, &errno) {
		errno = unix.EIO
	}
	return c.link.send(frame{op: opReply, arg: uint8(errno), fd: fd})
}

// handle owns the request's descriptor.
func (c *session) handle(ctx context.Context, request frame) (int, error) {
	if request.op == opHandOver {
		return noFD, c.adopt(request)
	}
	defer closeFD(request.fd)
	switch request.op {
	case opSocket:
		return c.socket(request.body)
	case opAdmit, opConnect:
		return noFD, c.reach(request)
	case opLookup:
		return c.lookup(ctx, string(request.body), Family(request.arg)&(IPv4|IPv6))
	}
	return noFD, unix.EINVAL
}

func (c *session) socket(body []byte) (int, error) {
	if len(body) != 8 {
		return noFD, unix.EINVAL
	}
	domain, typ := int(binary.BigEndian.Uint32(body)), int(binary.BigEndian.Uint32(body[4:]))
	if domain != unix.AF_INET && domain != unix.AF_INET6 {
		return noFD, unix.EAFNOSUPPORT
	}
	if kind := typ & TypeMask; kind != unix.SOCK_STREAM && kind != unix.SOCK_DGRAM {
		return noFD, unix.EPROTOTYPE
	}
	return c.gate.Socket(domain, typ)
}

func (c *session) reach(request frame) error {
	p, to, err := request.dest()
	if err != nil {
		return err
	}
	if request.op == opAdmit {
		return c.gate.Admit(p, to)
	}
	if err := checkSocket(request.fd, p); err != nil {
		return err
	}
	return c.gate.Connect(request.fd, p, to)
}

// checkSocket makes sure that fd is what the client said, and will not block.
func checkSocket(fd int, p spec.Proto) error {
	wantType, protocol := unix.SOCK_STREAM, unix.IPPROTO_TCP
	if p == spec.UDP {
		wantType, protocol = unix.SOCK_DGRAM, unix.IPPROTO_UDP
	}
	typ, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil {
		return err
	}
	if typ != wantType || !speaks(fd, protocol) {
		return unix.EPROTOTYPE
	}
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK == 0 {
		return unix.EINVAL
	}
	return nil
}

// lookup starts a look-up and returns the descriptor that its outcome comes on.
func (c *session) lookup(ctx context.Context, name string, family Family) (int, error) {
	// Twice the client's own limit, as it stops counting those that it gives up.
	if c.lookups.Load() >= 2*maxLookups {
		return noFD, unix.EAGAIN
	}
	r, w, err := os.Pipe()
	if err != nil {
		return noFD, err
	}
	defer func() { _ = r.Close() }()
	c.lookups.Add(1)
	go func() {
		defer c.lookups.Add(-1)
		defer func() { _ = w.Close() }()
		answer, err := c.gate.Lookup(ctx, name, family)
		o := outcome{Answer: answer, Denied: errors.Is(err, ErrDenied), NotFound: errors.Is(err, ErrNotFound)}
		if err != nil {
			o.Failure = err.Error()
		}
		if w.SetWriteDeadline(time.Now().Add(brokerTimeout)) == nil {
			_ = json.NewEncoder(w).Encode(o) // the client may have given up
		}
	}()
	return duplicate(r)
}

// duplicate copies a file's descriptor and, unlike Fd, leaves it non-blocking.
func duplicate(f *os.File) (copied int, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return noFD, err
	}
	if err := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); err != nil {
		return noFD, err
	}
	return copied, err
}

func (c *session) adopt(request frame) (err error) {
	var run handOver
	switch {
	case c.server.Adopt == nil:
		err = unix.ENOTSUP
	case c.peer.uid != os.Geteuid(): // its calls would be made with our credentials
		err = unix.EPERM
	case request.fd == noFD || json.Unmarshal(request.body, &run) != nil:
		err = unix.EINVAL
	default:
		err = c.server.enter(c.peer.uid)
	}
	c.gate.log(verdict{allowed: err == nil}.entry(actionAdopt, ""))
	if err != nil {
		closeFD(request.fd)
		return err
	}
	go func() {
		defer c.server.leave(c.peer.uid)
		c.server.Adopt(request.fd, run.Policy, Narrow(c.gate, run.Network))
	}()
	return nil
}
