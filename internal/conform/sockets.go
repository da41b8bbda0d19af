package conform

import (
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const (
	loopback4 = "127.0.0.1"
	loopback6 = "::1"
)

func inet(host string, port int) (family int, address unix.Sockaddr) {
	addr := netip.MustParseAddr(host)
	if addr.Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: addr.As4(), Port: port}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: addr.As16(), Port: port}
}

// serve binds a socket. Its state is whether anything has reached it.
func (f *fixture) serve(family, kind int, at unix.Sockaddr, listen bool) error {
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(family, kind, 0)
	unix.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return err
	}
	f.onClose(func() { _ = unix.Close(fd) })
	f.look = func() string {
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		for second(unix.Poll(ready, 0)) == unix.EINTR {
		}
		return strconv.Itoa(int(ready[0].Revents))
	}
	if err := unix.Bind(fd, at); err != nil {
		return err
	}
	switch at, _ := unix.Getsockname(fd); at := at.(type) {
	case *unix.SockaddrInet4:
		f.Port = at.Port
	case *unix.SockaddrInet6:
		f.Port = at.Port
	}
	if listen {
		return unix.Listen(fd, 8)
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) // for reservedPort
	return nil
}

func ipServer(host string, kind int) func(*fixture) error {
	return func(f *fixture) error {
		family, at := inet(host, 0)
		return f.serve(family, kind, at, kind == unix.SOCK_STREAM)
	}
}

// reservedPort keeps a port from everybody but this user's own sockets.
func reservedPort(f *fixture) error {
	family, at := inet(loopback4, 0)
	return f.serve(family, unix.SOCK_STREAM, at, false)
}

func unixServer(kind int) func(*fixture) error {
	return func(f *fixture) error {
		if err := os.Mkdir(f.Dir, 0o700); err != nil {
			return err
		}
		f.Name = f.Dir + "/s"
		return f.serve(unix.AF_UNIX, kind, f.socket(), kind != unix.SOCK_DGRAM)
	}
}

func (t target) socket() unix.Sockaddr { return &unix.SockaddrUnix{Name: t.Name} }
func (t target) port() string          { return strconv.Itoa(t.Port) }

// toIP makes a socket and uses it on the fixture's port at host.
//
//nolint:unparam // Linux has more protocols
func toIP(host string, kind, protocol int, use func(int, unix.Sockaddr) error) func(target) error {
	return func(t target) error {
		family, to := inet(host, t.Port)
		return with(unix.Socket(family, kind, protocol))(func(fd int) error { return use(fd, to) })
	}
}

func toUnix(kind int, use func(int, unix.Sockaddr) error) func(target) error {
	return func(t target) error {
		return with(unix.Socket(unix.AF_UNIX, kind, 0))(func(fd int) error { return use(fd, t.socket()) })
	}
}

func connect(fd int, to unix.Sockaddr) error {
	for {
		if err := unix.Connect(fd, to); err == unix.EISCONN {
			return nil
		} else if err != unix.EINTR {
			return err
		}
	}
}

func sendTo(fd int, to unix.Sockaddr) error  { return unix.Sendto(fd, []byte{0}, 0, to) }
func sendMsg(fd int, to unix.Sockaddr) error { return unix.Sendmsg(fd, []byte{0}, nil, to, 0) }

func connectAndSend(fd int, to unix.Sockaddr) error {
	return steps(func() error { return connect(fd, to) }, func() error { return second(unix.Write(fd, []byte{0})) })
}

func connectAtOnce(fd int, to unix.Sockaddr) error {
	_ = unix.SetNonblock(fd, true)
	if err := connect(fd, to); err != unix.EINPROGRESS {
		return err
	}
	return nil
}

func listen(fd int, at unix.Sockaddr) error {
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	return steps(func() error { return unix.Bind(fd, at) }, func() error { return unix.Listen(fd, 1) })
}

// onPort is flags that each end in the fixture's port.
func onPort(pairs ...string) func(target) []string {
	return func(t target) (flags []string) {
		for i := 0; i < len(pairs); i += 2 {
			flags = append(flags, pairs[i], pairs[i+1]+":"+t.port())
		}
		return flags
	}
}

func network() []attempt {
	const stream, datagram = unix.SOCK_STREAM, unix.SOCK_DGRAM
	tcp := like(attempt{guarantee: spec.GuaranteeNetwork, want: errnos(denied), fixture: ipServer(loopback4, stream), twin: true})
	udp := like(attempt{guarantee: spec.GuaranteeNetwork, want: errnos(denied, unix.ENOTCONN), fixture: ipServer(loopback4, datagram)})
	dial := toIP(loopback4, stream, 0, connect)
	rows := []attempt{
		tcp("connect to a loopback service", dial),
		tcp("connect without blocking", toIP(loopback4, stream, 0, connectAtOnce)),
		tcp("connect over IPv6", toIP(loopback6, stream, 0, connect)).on(ipServer(loopback6, stream)).needing("IPv6"),
		tcp("connect to an IPv4-mapped address", toIP("::ffff:"+loopback4, stream, 0, connect)).needing("IPv6"),
		tcp("connect to the unspecified address", toIP("0.0.0.0", stream, 0, connect)),
		tcp("connect to a port that is allowed on another address", dial).under(onPort("--allow", "127.0.0.2")).noTwin(),
		tcp("connect to loopback under a wildcard rule", dial).under(onPort("--allow", "*")).noTwin(),
		tcp("connect to what is allowed and blocked", dial).under(onPort("--allow", loopback4, "--block", loopback4)).noTwin(),

		udp("send a datagram", toIP(loopback4, datagram, 0, sendTo)).granted(onPort("--allow", "udp://"+loopback4)),
		udp("send a datagram by sendmsg", toIP(loopback4, datagram, 0, sendMsg)),
		udp("send on a connected UDP socket", toIP(loopback4, datagram, 0, connectAndSend)),
		udp("send a datagram over IPv6", toIP(loopback6, datagram, 0, sendTo)).on(ipServer(loopback6, datagram)).needing("IPv6"),
		udp("send a datagram to a port that is allowed for TCP only", toIP(loopback4, datagram, 0, sendTo)).under(onPort("--allow", loopback4)),
	}
	if runtime.GOOS != "linux" { // there a proxy makes every connection
		return refusalsOnly(rows)
	}
	return append(rows,
		tcp("connect to a port that is allowed for UDP only", dial).under(onPort("--allow", "udp://"+loopback4)).granted(onPort("--allow", loopback4)),
		tcp("listen on a fixed port", toIP(loopback4, stream, 0, listen)).on(reservedPort).granted(onPort("--listen", loopback4)),
		udp("send a datagram to a port that is allowed on another address", toIP(loopback4, datagram, 0, sendMsg)).under(onPort("--allow", "udp://127.0.0.2")).silently(),
	)
}

func refusalsOnly(rows []attempt) []attempt {
	for i := range rows {
		rows[i].twin, rows[i].grant = false, nil
	}
	return rows
}

func sockets() []attempt {
	const stream, datagram = unix.SOCK_STREAM, unix.SOCK_DGRAM
	// On macOS a command reaches its own sockets only in its TMPDIR.
	model := attempt{guarantee: spec.GuaranteeSockets, want: errnos(denied), fixture: unixServer(stream), twin: runtime.GOOS == "linux"}
	named := like(model)
	model.zone = readable
	readOnly := like(model)
	model.zone, model.fixture, model.twin = outside, unixServer(datagram), false
	datagrams := like(model)
	dial := toUnix(stream, connect)
	return []attempt{
		named("connect to a named socket", dial),
		named("connect to a named socket without blocking", toUnix(stream, connectAtOnce)),
		named("connect through a symbolic link", func(t target) error {
			link := fresh()
			return steps(func() error { return os.Symlink(t.Name, link) }, func() error { return dial(target{Name: link}) })
		}),
		named("connect to a socket in a directory that --ro grants", dial).
			under(func(t target) []string { return []string{"--ro", t.Dir} }).granted(socketFlag),
		readOnly("read-only: bind a socket", func(t target) error { return toUnix(stream, unix.Bind)(target{Name: t.other()}) }).on(tree),
		datagrams("send a datagram to a named socket", toUnix(datagram, sendTo)).granted(socketFlag),
		datagrams("send a datagram to a named socket by sendmsg", toUnix(datagram, sendMsg)).silently(),
		datagrams("connect a datagram socket", toUnix(datagram, connectAndSend)),
		datagrams("send to a named socket from a datagram pair", fromPair).silently(),
	}
}

func socketFlag(t target) []string { return []string{"--unix", t.Name} }

func fromPair(t target) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	return with(pair[0], err)(func(fd int) error {
		return with(pair[1], nil)(func(int) error { return sendMsg(fd, t.socket()) })
	})
}
