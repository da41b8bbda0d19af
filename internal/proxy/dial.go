package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/egress"
	"gosandbox/internal/spec"
)

const (
	dialTimeout    = 30 * time.Second
	attemptTimeout = 3 * time.Second // for an address that has others after it
)

// refusal is a failure that is ours, and not the destination's.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

// dial connects to HOST:PORT. The gate makes every look-up and every connection.
func (s *Server) dial(ctx context.Context, to string) (net.Conn, error) {
	host, digits, _ := net.SplitHostPort(to)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 || host == "" {
		return nil, &refusal{http.StatusBadRequest, spec.Quote(to) + " is not HOST:PORT"}
	}
	denied := &refusal{http.StatusForbidden, fmt.Sprintf("%s is not allowed; see --allow and --block", spec.Quote(to))}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := s.resolve(ctx, host)
	if errors.Is(err, egress.ErrDenied) {
		return nil, denied
	} else if err != nil {
		return nil, fmt.Errorf("cannot look up %s: %w", spec.Quote(host), err)
	}
	var failure error = denied
	for i, addr := range addrs {
		patience := attemptTimeout
		if i == len(addrs)-1 {
			patience = dialTimeout
		}
		conn, err := s.connect(ctx, netip.AddrPortFrom(addr, uint16(port)), patience)
		if err == nil {
			return conn, nil
		} else if !errors.Is(err, unix.EACCES) {
			failure = fmt.Errorf("cannot connect to %s: %w", spec.Quote(to), err)
		}
	}
	return nil, failure
}

func (s *Server) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr.Unmap()}, nil
	}
	answer, err := s.gate.Lookup(ctx, host, egress.IPv4|egress.IPv6)
	if err == nil && len(answer.Addrs) == 0 && !answer.Refused() {
		err = egress.ErrNotFound
	}
	return answer.Addrs, err
}

func (s *Server) connect(ctx context.Context, to netip.AddrPort, patience time.Duration) (net.Conn, error) {
	domain := unix.AF_INET6
	if to.Addr().Is4() {
		domain = unix.AF_INET
	}
	fd, err := s.gate.Socket(domain, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	if err = unix.SetNonblock(fd, true); err == nil {
		err = s.gate.Connect(fd, spec.TCP, to)
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer func() { _ = file.Close() }() // FileConn makes a copy
	if errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EINTR) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		defer context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Now()) })()
		err = awaitConnection(file)
	}
	if err != nil {
		return nil, err
	}
	return net.FileConn(file)
}

func awaitConnection(file *os.File) (failure error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	err = raw.Write(func(fd uintptr) (done bool) {
		var errno int
		if errno, failure = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); errno != 0 {
			failure = unix.Errno(errno)
		}
		_, unconnected := unix.Getpeername(int(fd))
		return failure != nil || unconnected == nil
	})
	return errors.Join(err, failure)
}
