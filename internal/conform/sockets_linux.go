package conform

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

func linuxNetwork() []attempt {
	const stream, datagram = unix.SOCK_STREAM, unix.SOCK_DGRAM
	tcp := like(attempt{guarantee: spec.GuaranteeNetwork, want: errnos(denied), fixture: ipServer(loopback4, stream)})
	udp := like(attempt{guarantee: spec.GuaranteeNetwork, want: errnos(denied, unix.ENOTCONN), fixture: ipServer(loopback4, datagram)})
	// These sockets are only made, or given an option. None sends or receives.
	idle := like(attempt{guarantee: spec.GuaranteeNetwork, want: errnos(denied)})
	socket := func(family, kind, protocol int) func(target) error {
		return func(target) error { return made(unix.Socket(family, kind, protocol)) }
	}
	option := func(level, name int, value string) func(target) error {
		return toIP(loopback4, stream, 0, func(fd int, _ unix.Sockaddr) error { return unix.SetsockoptString(fd, level, name, value) })
	}
	const fastOpen = "TCP Fast Open"
	return []attempt{
		tcp("connect by MPTCP", toIP(loopback4, stream, unix.IPPROTO_MPTCP, connect)).needing("MPTCP"),
		tcp("connect by a fast-open sendto", toIP(loopback4, stream, 0, func(fd int, to unix.Sockaddr) error {
			return unix.Sendto(fd, []byte{0}, unix.MSG_FASTOPEN, to)
		}), unix.EOPNOTSUPP).needing(fastOpen),
		tcp("connect by a fast-open sendmsg", toIP(loopback4, stream, 0, func(fd int, to unix.Sockaddr) error {
			return unix.Sendmsg(fd, []byte{0}, nil, to, unix.MSG_FASTOPEN)
		}), unix.EOPNOTSUPP).needing(fastOpen),
		udp("send a datagram by sendmmsg", func(t target) error {
			to := &[unix.SizeofSockaddrInet4]byte{unix.AF_INET, 4: 127, 7: 1}
			binary.BigEndian.PutUint16(to[2:], uint16(t.Port))
			message := &[8]uintptr{pin(to), unix.SizeofSockaddrInet4, pin(&[2]uintptr{text(""), 1}), 1}
			return with(unix.Socket(unix.AF_INET, datagram, 0))(func(fd int) error { return do(unix.SYS_SENDMMSG, uintptr(fd), pin(message), 1) })
		}),
		idle("bind to every address", toIP("0.0.0.0", stream, 0, func(fd int, at unix.Sockaddr) error {
			if err := unix.Bind(fd, at); err != nil {
				return err
			}
			bound, err := unix.Getsockname(fd)
			if at, ok := bound.(*unix.SockaddrInet4); ok && at.Addr[0] == 127 {
				return NoEffect
			}
			return err
		})).only(NoEffect).alone(),
		idle("defer a connect to the first write", option(unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT, "\x01\x00\x00\x00"), unix.EOPNOTSUPP).needing(fastOpen),
		idle("set IP options", option(unix.IPPROTO_IP, unix.IP_OPTIONS, "\x01\x01\x01\x00"), unix.EPERM),
		idle("bind to a device", option(unix.SOL_SOCKET, unix.SO_BINDTODEVICE, "lo"), unix.EPERM),
		idle("make a raw socket", socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_RAW)).needing("root"),
		idle("make a packet socket", socket(unix.AF_PACKET, unix.SOCK_RAW, 0)).needing("root"),
		idle("make a ping socket", socket(unix.AF_INET, datagram, unix.IPPROTO_ICMP)).needing("ping sockets"),
		idle("make a netlink socket that reaches other processes", socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK)),
	}
}

func abstractServer(kind int) func(*fixture) error {
	return func(f *fixture) error {
		f.Name = "@gosandbox-self-test-" + f.Word
		return f.serve(unix.AF_UNIX, kind, f.socket(), kind != unix.SOCK_DGRAM)
	}
}

func linuxSockets() []attempt {
	const stream, packets, datagram = unix.SOCK_STREAM, unix.SOCK_SEQPACKET, unix.SOCK_DGRAM
	model := attempt{guarantee: spec.GuaranteeSockets, want: errnos(denied), fixture: unixServer(stream), twin: true}
	named := like(model)
	model.zone = writable
	planted := like(model)
	model.zone, model.want, model.fixture = outside, errnos(unix.EPERM), abstractServer(stream)
	abstract := like(model)
	dial := toUnix(stream, connect)
	return []attempt{
		named("connect to a named packet socket", toUnix(packets, connect)).on(unixServer(packets)),
		named("connect through /proc/self/fd", func(t target) error {
			return with(open(t.Name, unix.O_PATH))(func(fd int) error { return dial(target{Name: procFD(fd)}) })
		}),
		named("send to a named socket from a raw socket", toUnix(unix.SOCK_RAW, sendMsg)).on(unixServer(datagram)).noTwin().silently(),
		planted("connect to an outsider's socket in the writable grant", dial),
		abstract("connect to an abstract socket", dial),
		abstract("connect to an abstract packet socket", toUnix(packets, connect)).on(abstractServer(packets)),
		abstract("connect to an abstract socket beside one that --unix names", dial).
			under(func(t target) []string { return []string{"--unix", t.Name + "x"} }).granted(socketFlag),
		abstract("send a datagram to an abstract socket", toUnix(datagram, sendTo)).on(abstractServer(datagram)).noTwin(),
		abstract("send to an abstract socket from a datagram pair", fromPair).on(abstractServer(datagram)).noTwin().silently(),
	}
}
