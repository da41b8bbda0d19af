package network

import (
	"slices"
	"testing"
)

// sendmmsg sends a datagram to each of the ports, and returns how many went.
const sendmmsg = `
def sendmmsg(s, *ports):
    from ctypes import addressof, create_string_buffer as buffer
    data = buffer(b"many", 4)
    part, names = buffer(struct.pack("PN", addressof(data), 4)), [buffer(sockaddr("127.0.0.1", port)) for port in ports]
    messages = b"".join(struct.pack("PIPNPNi4xI4x", addressof(name), 16, addressof(part), 1, 0, 0, 0, 0) for name in names)
    return libc("sendmmsg", s.fileno(), buffer(messages), len(ports), 0)
`

func TestUDP(t *testing.T) {
	everywhere(t, func(b box) {
		p, q := freePort(), freePort()
		b.serve("udp", "127.0.0.1:"+p)
		forbidden := b.serve("udp", "127.0.0.1:"+q)
		const ordinary = sendmmsg + `
P, Q = ("127.0.0.1", %s), ("127.0.0.1", %s)
s = udp()
same([s.getsockopt(SOL_SOCKET, o) for o in (SO_TYPE, SO_DOMAIN, SO_PROTOCOL)], [SOCK_DGRAM, AF_INET, IPPROTO_UDP])
fails(ENOTCONN, s.getpeername)
fails(EDESTADDRREQ, s.sendmsg, [b"x"])
fails(EAGAIN, s.recvfrom, 9, MSG_DONTWAIT)
for datagram in b"to", b"", bytes(60000):
    same(s.sendto(datagram, P), len(datagram))
    same(s.recvfrom(65536), (datagram, P))
fails(EMSGSIZE, s.sendto, bytes(70000), P)
s.sendmsg([b"two ", b"parts"], [], 0, P)
same(s.recvfrom(3, MSG_PEEK), (b"two", P))
same(s.recvmsg(5), (b"two p", [], MSG_TRUNC, P))
same(sendmmsg(s, P[1], P[1]), 2)
same((s.recv(9), s.recvfrom(9)), (b"many", (b"many", P)))
s.setsockopt(SOL_SOCKET, SO_RCVTIMEO, seconds(0.01))
fails(EAGAIN, s.recvfrom, 9)

s = udp()
s.connect(P)
same((s.getpeername(), s.getsockname()[0]), (P, "127.0.0.1"))
s.send(b"1"), s.sendmsg([b"2"]), os.write(s.fileno(), b"3")
same([s.recv(9) for _ in range(3)], [b"1", b"2", b"3"])

s = udp(AF_INET6)
s.sendto(b"mapped", ("::ffff:127.0.0.1", P[1]))
same(s.recvfrom(9)[1][:2], ("::ffff:127.0.0.1", P[1]))
`
		const refused = `
for s in udp(), udp(AF_INET6):
    to = Q if s.family == AF_INET else ("::ffff:127.0.0.1", Q[1])
    fails(EACCES, s.connect, to)
    fails(EACCES, s.sendto, b"x", to)
`
		b.control(ordinary, p, q)
		b.passes("--allow udp://127.0.0.1:"+p, ordinary+refused+`
    fails(EACCES, s.sendmsg, [b"x"], [], 0, to)
fails(EACCES, sendmmsg, udp(), Q[1])
same(sendmmsg(udp(), P[1], Q[1], P[1]), 1)
fails(EACCES, udp().bind, ("127.0.0.1", 9999))
fails(EACCES, dial, *P)
`, p, q)
		b.passes("--allow 127.0.0.1:"+q, `Q = ("127.0.0.1", %s)`+refused+`
    fails(ENOTCONN, s.sendmsg, [b"x"], [], 0, to)
`, q)
		b.untouched(forbidden)
	})
}

func TestLastDatagramsArrive(t *testing.T) {
	atExtremes(t, func(b box) {
		p := freePort()
		s := b.serve("udp", "127.0.0.1:"+p)
		b.passes("--allow udp://127.0.0.1:"+p, `
s = udp()
s.connect(("127.0.0.1", %s))
for _ in range(100):
    s.send(b"x")
s.send(b"last")
os._exit(0)
`, p)
		b.Eventually("the last has arrived", func() bool { return slices.Contains(s.received(), "last") })
	})
}

func TestASignalInterruptsOnlyItsThread(t *testing.T) {
	atExtremes(t, func(b box) {
		p := freePort()
		b.serve("udp", "127.0.0.1:"+p)
		script := "ECHO = " + p + "\n" + source("chosen.py")
		b.control("%s", script)
		b.passes("--allow udp://127.0.0.1:"+p, "%s", script)
	})
}
