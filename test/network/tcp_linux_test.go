package network

import (
	"fmt"
	"os"
	"testing"

	"gosandbox/test/rig"
)

// control runs statements unconfined, once, since the host that is imitated does not matter.
func (b box) control(statements string, values ...any) {
	b.Helper()
	if b.host == (host{}) && b.UID == os.Geteuid() {
		b.passesUnconfined(statements, values...)
	}
}

func TestConnectIsOrdinary(t *testing.T) {
	everywhere(t, func(b box) {
		p, closed := freePort(), freePort()
		b.serve("tcp", "127.0.0.1:"+p)
		script := fmt.Sprintf("P, CLOSED = %s, %s\n", p, closed) + source("ordinary.py")
		b.control("%s", script)
		b.passes("--allow 127.0.0.1:"+p+","+closed, "%s", script)
		b.passes("--share-net", "%s", script)
	})
}

func TestSlowConnect(t *testing.T) {
	atExtremes(t, func(b box) {
		b.control("%s", source("slow.py"))
		b.passes("", "%s", source("slow.py"))
	})
}

func TestManyConnects(t *testing.T) {
	atExtremes(t, func(b box) {
		p := freePort()
		s := b.serve("tcp", "127.0.0.1:"+p)
		b.passes("--allow 127.0.0.1:"+p, `
import threading
def connect(n):
    for _ in range(n):
        dial("127.0.0.1", %s).close()
connect(500)
for _ in range(20):
    threading.Thread(target=connect, args=[25]).start()
`, p)
		b.Eventually("all have arrived", func() bool { return s.conns.Load() == 1000 })
	})
}

func TestLocalhost(t *testing.T) {
	atExtremes(t, func(b box) {
		rig.Need(b, "curl")
		p, q := freePort(), freePort()
		b.serve("tcp", "127.0.0.1:"+p)
		forbidden := b.serve("tcp", "127.0.0.1:"+q)
		b.run("--allow localhost:"+p, "curl", "-sS", "localhost:"+p).Want(0, "127.0.0.1\n")
		b.run("--allow localhost:"+p, "curl", "-sS", "localhost:"+q).Want(7, "", "connect")
		b.untouched(forbidden)
	})
}

func TestNoWayRound(t *testing.T) {
	everywhere(t, func(b box) {
		p, q := freePort(), freePort()
		b.serve("tcp", ":"+p)
		forbidden := b.serve("tcp", ":"+q)
		const spellings = `
P, Q = %s, %s
for host in "127.0.0.1", "0.0.0.0", "::ffff:127.0.0.1", "::ffff:0.0.0.0":
    same(get(dial(host, P)), "127.0.0.1")
`
		b.control(spellings+`
same(get(dial("::", P)), "::1")
socket().setsockopt(IPPROTO_IP, IP_OPTIONS, b"\1\1\1\1")
socket().sendto(b"x", MSG_FASTOPEN, ("127.0.0.1", P))
`, p, q)
		b.passes("--allow 127.0.0.1:"+p, spellings+`
    fails(EACCES, dial, host, Q)
for host in "::", "::1", "127.0.0.2":
    fails(EACCES, dial, host, P)
fails(EOPNOTSUPP, socket().sendto, b"x", MSG_FASTOPEN, ("127.0.0.1", Q))
fails(EOPNOTSUPP, socket().sendmsg, [b"x"], [], MSG_FASTOPEN, ("127.0.0.1", Q))
fails(EPERM, socket().setsockopt, IPPROTO_IP, IP_OPTIONS, b"\1\1\1\1")
fails(EPERM, socket(AF_INET6).setsockopt, IPPROTO_IPV6, IPV6_RTHDR, bytes(24))
for kind in (AF_INET, SOCK_RAW, IPPROTO_ICMP), (AF_INET, SOCK_DGRAM, IPPROTO_ICMP), (AF_INET, SOCK_STREAM, 262), \
        (AF_INET, SOCK_STREAM, IPPROTO_SCTP), (AF_PACKET, SOCK_RAW, 0), (AF_VSOCK, SOCK_STREAM, 0), (AF_NETLINK, SOCK_RAW, 4):
    fails(EACCES, socket, *kind)
same(if_nameindex()[0], (1, "lo"))  # over route netlink
same(if_nametoindex("lo"), 1)

# One that cannot be read is refused, unless the supervisor is root.
libc("prctl", 4, 0, 0, 0, 0)
try:
    dial("127.0.0.1", Q)
    sys.exit("connected")
except PermissionError:
    pass
`, p, q)
		b.untouched(forbidden)
	})
}

func TestBindBeforeConnect(t *testing.T) {
	everywhere(t, func(b box) {
		const script = `
good = %q
for source in "0.0.0.0", good:
    s = socket()
    s.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    s.bind((source, 0))
    s.connect((good, 80))
    same((s.getsockname()[0], s.getsockopt(IPPROTO_TCP, TCP_NODELAY), s.get_inheritable()), (good, 1, False))
    same(get(s), good)
`
		b.control(script, goodIP)
		b.passes("--allow "+goodIP, script, goodIP)
	})
}

func TestNestedRunsGetWhatBothAllow(t *testing.T) {
	everywhere(t, func(b box) {
		const script = `
same(fetch("www.good.test"), %q)
fails(EAI_NONAME, getaddrinfo, "six.good.test", 80)
fails(EACCES, dial, %q, 80)
l, port = listener()
dial("127.0.0.1", port)
`
		b.passes(b.nested(allowGood, "--allow www.good.test --allow "+otherIP), script, goodIP, otherIP)
		b.passes(b.nested("--share-net", "--allow www.good.test"), script, goodIP, otherIP)
		b.run(b.nested("", "--share-net"), b.python(`fails(EACCES, dial, %q, 80)`, goodIP)...).Want(0, "")
		// The outer run's listeners are strangers to the inner, unless it names them.
		b.passes("-e GOSANDBOX_TEST_ABI", `
l, port = listener()
abstract = f"@outer{port}"
held = unix_listener("outer.sock"), unix_listener(abstract)
for flags, want in ([], [EACCES, EACCES, EPERM]), (["--allow", f"127.0.0.1:{port}", "--unix", "outer.sock", "--unix", abstract], [0, 0, 0]):
    inner = f"""from socket import *
got = [socket().connect_ex(("127.0.0.1", {port}))] + [socket(AF_UNIX).connect_ex(name) for name in ("outer.sock", {unix_name(abstract)!r})]
assert got == {want}, got"""
    same(os.spawnv(os.P_WAIT, %q, ["gosandbox", "run", *flags, sys.executable, "-ISc", inner]), 0)
`, b.binary())
	})
}

func TestOptionsThatSendAreRefused(t *testing.T) {
	on(t, func(b box) {
		const options = `
def request(*hosts):
    """A group on the loopback device, and perhaps a source."""
    return struct.pack("I4x", 1) + b"".join(
        struct.pack("H" + ("6x16s104x" if ":" in h else "2x4s120x"), family(h), inet_pton(family(h), h)) for h in hosts)
FREEBIND, FREEBIND6, ADD_SOURCE, JOIN, JOIN_SOURCE = 15, 78, 39, 42, 46
for domain, *option in (AF_INET6, IPPROTO_IP, FREEBIND, 1), (AF_INET6, IPPROTO_IPV6, FREEBIND6, 1), \
        (AF_INET, IPPROTO_IP, ADD_SOURCE, b"".join(map(inet_aton, ("232.1.2.3", "127.0.0.1", "127.0.0.2")))), \
        (AF_INET, IPPROTO_IP, JOIN, request("239.1.2.3")), (AF_INET, IPPROTO_IP, JOIN_SOURCE, request("232.1.2.3", "127.0.0.2")), \
        (AF_INET6, IPPROTO_IPV6, JOIN, request("ff05::3")), (AF_INET6, IPPROTO_IPV6, JOIN_SOURCE, request("ff35::3", "::1")):
`
		b.passes("--share-net", options+"    socket(domain).setsockopt(*option)")
		b.passes("", options+"    fails(EPERM, socket(domain).setsockopt, *option)")
	}, host{})
}

func TestShutdownEndsAConnect(t *testing.T) {
	atExtremes(t, func(b box) {
		const statements = `
import threading
l, port = listener(backlog=0)
first, s = dial("127.0.0.1", port), socket()
def stop():
    while s.getsockopt(IPPROTO_TCP, TCP_INFO, 1) != b"\2":  # SYN_SENT
        time.sleep(0.001)
    s.shutdown(SHUT_RDWR)
threading.Thread(target=stop).start()
s.setsockopt(SOL_SOCKET, SO_SNDTIMEO, seconds(10))
fails(ECONNRESET, s.connect, ("127.0.0.1", port))
l.accept()
s.connect(("127.0.0.1", port))
`
		b.passesUnconfined(statements)
		b.passes("", statements)
	})
}
