package table

import (
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

func sockets() []Row {
	kind := func(t uint64) Test { return bits(1, 0xf, t) }
	// AF_INET is 2 and AF_INET6 is 10: they differ in one bit.
	ip := bits(0, 0xffffffff&^(unix.AF_INET^unix.AF_INET6), unix.AF_INET)
	local := is(0, unix.AF_UNIX)
	option := func(class filter.Class, call string, level uint64, names ...uint64) []Row {
		return each(class, call, 2, names, is(1, level))
	}
	return slices.Concat(
		each(filter.StreamSocket, "socket", 2, []uint64{0, unix.IPPROTO_TCP}, ip, kind(unix.SOCK_STREAM)),
		each(filter.UDPSocket, "socket", 2, []uint64{0, unix.IPPROTO_UDP}, ip, kind(unix.SOCK_DGRAM)),
		[]Row{
			row(filter.OtherIPSocket, "socket", ip),
			// SOCK_STREAM is 1 and SOCK_SEQPACKET 5. Any other type, SOCK_RAW
			// too, is a datagram socket, which can send to any name.
			row(filter.StreamSocket, "socket", local, bits(1, 0xb, unix.SOCK_STREAM)),
			row(filter.Ordinary, "socketpair", local, bits(1, 0xb, unix.SOCK_STREAM)),
			row(filter.UnixDatagram, "socket socketpair", local),
			// Changing a route needs a capability that the command lacks.
			row(filter.Ordinary, "socket", is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
			row(filter.OtherSocket, "socket socketpair"),

			row(filter.Address, "connect bind"),
			row(filter.Listen, "listen"),

			row(filter.FastOpen, "sendto sendmmsg", has(3, unix.MSG_FASTOPEN)),
			row(filter.FastOpen, "sendmsg", has(2, unix.MSG_FASTOPEN)),
			row(filter.SendTo, "sendto", nonNull(4)),
			row(filter.DatagramUse, "recvfrom", nonNull(4)),
			row(filter.DatagramUse, "sendmsg sendmmsg recvmsg recvmmsg getsockname getpeername"),
		},
		option(filter.FastOpen, "setsockopt", unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT),
		option(filter.Reroute, "setsockopt", unix.IPPROTO_TCP, unix.TCP_ULP), // can turn TCP into SMC
		option(filter.Reroute, "setsockopt", unix.SOL_SOCKET, unix.SO_BINDTODEVICE, unix.SO_BINDTOIFINDEX),
		option(filter.Reroute, "setsockopt", unix.IPPROTO_IP, unix.IP_OPTIONS),
		option(filter.Reroute, "setsockopt", unix.IPPROTO_IPV6, unix.IPV6_RTHDR, unix.IPV6_2292PKTOPTIONS),
		// A listener answers to whatever source address its client has claimed.
		option(filter.Reroute, "setsockopt", unix.IPPROTO_IP, unix.IP_FREEBIND),
		option(filter.Reroute, "setsockopt", unix.IPPROTO_IPV6, unix.IPV6_FREEBIND),
		// Joining a group announces it to the link, even from a TCP socket.
		option(filter.Reroute, "setsockopt", unix.IPPROTO_IP,
			unix.IP_ADD_MEMBERSHIP, unix.IP_ADD_SOURCE_MEMBERSHIP, unix.MCAST_JOIN_GROUP, unix.MCAST_JOIN_SOURCE_GROUP),
		option(filter.Reroute, "setsockopt", unix.IPPROTO_IPV6, unix.IPV6_ADD_MEMBERSHIP, unix.MCAST_JOIN_GROUP, unix.MCAST_JOIN_SOURCE_GROUP),
		// glibc's resolver needs this to work on a relay, even on one that only a nested run has.
		option(filter.UDPSocket, "setsockopt", unix.IPPROTO_IP, unix.IP_RECVERR),
		option(filter.UDPSocket, "setsockopt", unix.IPPROTO_IPV6, unix.IPV6_RECVERR),
		option(filter.DatagramUse, "getsockopt", unix.SOL_SOCKET, unix.SO_TYPE, unix.SO_DOMAIN, unix.SO_PROTOCOL),
		each(filter.DatagramUse, "setsockopt getsockopt", 1, []uint64{unix.IPPROTO_IP, unix.IPPROTO_IPV6}),
		[]Row{row(filter.Ordinary, "sendto recvfrom setsockopt getsockopt accept accept4 shutdown")},
	)
}
