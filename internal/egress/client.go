package egress

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const (
	// brokerTimeout is how long a broker may take over what needs no network.
	brokerTimeout = 5 * time.Second
	errBrokerGone = unix.ENETDOWN
)

// client is the network behind a broker. Its socket blocks, so that a reply
// wakes the very thread that waits for it.
type client struct {
	file    *os.File
	lookups chan struct{} // one token for each in flight
	local   atomic.Bool   // the broker shares our network namespace

	mu   sync.Mutex
	link link
}

func dialBroker(path string) (*client, error) {
	c, err := connectTo(path)
	if err == nil {
		if err = c.greet(path); err == nil {
			return c, nil
		}
		_ = c.close()
	}
	remedy := "start one with: gosandbox egress-broker --socket PATH"
	if errors.Is(err, unix.EACCES) {
		remedy = fmt.Sprintf("have the broker admit uid %d, or start one of your own", os.Geteuid())
	}
	return nil, &spec.Problem{Cause: fmt.Sprintf("cannot use the egress broker at %q: %v", path, err), Remedy: remedy}
}

func connectTo(path string) (*client, error) {
	fd, err := newSocket(unix.AF_UNIX, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	timeout := unix.NsecToTimeval(int64(brokerTimeout))
	err = cmp.Or(
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout),
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout),
		connectUnix(fd, path),
	)
	if err != nil {
		closeFD(fd)
		return nil, err
	}
	c := &client{file: os.NewFile(uintptr(fd), path), lookups: make(chan struct{}, maxLookups)}
	c.link.conn, err = c.file.SyscallConn()
	return c, err
}

func connectUnix(fd int, path string) error {
	addr, err := unixAddr(path)
	if err != nil {
		return err
	}
	for err = unix.EINTR; err == unix.EINTR; {
		err = unix.Connect(fd, addr)
	}
	return err
}

func unixAddr(path string) (*unix.SockaddrUnix, error) {
	if limit := len(unix.RawSockaddrUnix{}.Path) - 1; path == "" || len(path) > limit {
		return nil, fmt.Errorf("a socket's path has 1 to %d bytes", limit)
	}
	return &unix.SockaddrUnix{Name: path}, nil
}

// greet waits to be admitted, and checks whose broker this is.
func (c *client) greet(path string) error {
	greeting, err := c.link.receive()
	closeFD(greeting.fd)
	if err != nil || greeting.op != opReply {
		return errors.New("what listens there does not answer as a broker of this version")
	}
	if greeting.arg != 0 {
		return unix.Errno(greeting.arg)
	}
	broker, err := c.link.peer()
	if err != nil || broker.uid == 0 || broker.uid == os.Geteuid() {
		return err
	}
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil || int(st.Uid) == broker.uid {
		return err
	}
	return fmt.Errorf("it runs as uid %d, who does not own the socket", broker.uid)
}

// call makes one request. A failure of the connection ends it for good, since
// a late reply would be taken for that of the next request.
func (c *client) call(request frame) (fd int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply := frame{fd: noFD}
	if err = c.link.send(request); err == nil {
		reply, err = c.link.receive()
	} else if err == unix.EBADF || err == unix.ETOOMANYREFS {
		return noFD, err // the descriptor was refused, so nothing was sent
	}
	if err != nil || reply.op != opReply {
		closeFD(reply.fd)
		_ = c.close()
		return noFD, errBrokerGone
	}
	if reply.arg != 0 {
		closeFD(reply.fd)
		return noFD, unix.Errno(reply.arg)
	}
	return reply.fd, nil
}

func (c *client) do(request frame) error {
	fd, err := c.call(request)
	closeFD(fd)
	return err
}

// open makes a request whose reply is a descriptor.
func (c *client) open(request frame) (int, error) {
	fd, err := c.call(request)
	if err == nil && fd == noFD {
		err = unix.EMFILE // the kernel dropped it for want of room
	}
	return fd, err
}

func (c *client) Socket(domain, typ int) (int, error) {
	if c.local.Load() {
		return newSocket(domain, typ)
	}
	body := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(domain)), uint32(typ))
	fd, err := c.open(frame{op: opSocket, body: body, fd: noFD})
	if err == nil {
		_ = c.link.conn.Control(func(own uintptr) { c.local.Store(sameNetwork(int(own), fd)) })
	}
	return fd, err
}

func (c *client) Admit(p spec.Proto, to netip.AddrPort) error {
	return c.do(destFrame(opAdmit, p, to, noFD))
}

func (c *client) Connect(fd int, p spec.Proto, to netip.AddrPort) error {
	return c.do(destFrame(opConnect, p, to, fd))
}

func (c *client) Lookup(ctx context.Context, name string, family Family) (Answer, error) {
	select {
	case c.lookups <- struct{}{}:
		defer func() { <-c.lookups }()
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	}
	fd, err := c.open(frame{op: opLookup, arg: uint8(family), body: []byte(name), fd: noFD})
	if err != nil {
		return Answer{}, err
	}
	pipe := os.NewFile(uintptr(fd), "answer")
	defer func() { _ = pipe.Close() }()
	defer context.AfterFunc(ctx, func() { _ = pipe.SetReadDeadline(time.Now()) })()
	var o outcome
	switch err := json.NewDecoder(io.LimitReader(pipe, maxOutcome)).Decode(&o); {
	case err != nil:
		return Answer{}, cmp.Or(ctx.Err(), error(errBrokerGone))
	case o.Denied:
		return Answer{}, ErrDenied
	case o.NotFound:
		return Answer{}, ErrNotFound
	case o.Failure != "":
		return Answer{}, errors.New(o.Failure)
	}
	return o.Answer, nil
}

func (c *client) close() error {
	if err := c.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// HandOver connects to n's broker for a run that will have no supervisor. send
// gives the broker that run's seccomp listener and policy, waits until it has
// taken them, and hangs up. It calls sendmsg and recvmsg, on the calling thread.
func HandOver(n spec.Network) (send func(listenerFD int, policy []byte) error, err error) {
	c, err := dialBroker(n.Broker)
	if err != nil {
		return nil, err
	}
	return func(listenerFD int, policy []byte) error {
		defer func() { _ = c.close() }()
		body, err := json.Marshal(handOver{n, policy})
		if err == nil && len(body) > maxHandOver {
			err = fmt.Errorf("its policy is over %d MiB", maxHandOver>>20)
		}
		if err == nil {
			err = c.do(frame{op: opHandOver, body: body, fd: listenerFD})
		}
		if err != nil {
			return &spec.Problem{
				Cause:  fmt.Sprintf("the egress broker at %q did not take the run: %v", n.Broker, err),
				Remedy: "run without --exec",
			}
		}
		return nil
	}, nil
}
