package network

import (
	"net"
	"testing"

	"gosandbox/test/rig"
)

const ownListeners = `
for bound, shown, dialled in ("127.0.0.1", "127.0.0.1", ["127.0.0.1", "0.0.0.0"]), ("::1", "::1", ["::1"]), \
        ("0.0.0.0", "127.0.0.1", ["127.0.0.1"]), ("::", "::ffff:127.0.0.1", ["127.0.0.1", "::1", "::"]):
    l, port = listener(bound)
    same(l.getsockname()[0], shown)
    l.listen(32)
    for host in dialled:
        dial(host, port).send(b"k")
        same(l.accept()[0].recv(1), b"k")

l = socket(AF_INET6)
l.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, 1)
l.bind(("::", 0))
same(l.getsockname()[0], "::1")

l = socket()
l.listen()  # with no bind
same(l.getsockname()[0], "127.0.0.1")
dial(*l.getsockname())

l = socket()
l.setsockopt(IPPROTO_IP, 24, 1)  # IP_BIND_ADDRESS_NO_PORT
l.listen()
dial(*l.getsockname())

with socket() as s:  # find a free port, and start a server there later
    s.bind(("", 0))
    port = s.getsockname()[1]
fails(ECONNREFUSED, dial, "127.0.0.1", port)
l, _ = listener("0.0.0.0", port)
dial("127.0.0.1", port)
`

func TestOwnListeners(t *testing.T) {
	everywhere(t, func(b box) {
		q := freePort()
		forbidden := b.serve("tcp", "127.0.0.1:"+q)
		b.passes("", ownListeners+`
fails(EACCES, dial, "127.0.0.1", %s)
fails(EACCES, listener, "127.0.0.1", %s)
fails(EACCES, listener, %q, 0)

# A socket that has lost its port does not get the wildcard.
l, port = listener()
l.shutdown(SHUT_RDWR)
s = socket()
s.connect_ex(("127.0.0.1", port))
s.listen()
same(s.getsockname()[0], "127.0.0.1")
`, q, freePort(), goodIP)
		b.run("", "netclient", "own").Want(0, "")
		b.untouched(forbidden)
	})
}

var buildJava = shared("Own.java", "javac", "-J-XX:TieredStopAtLevel=1", "Own.java")

func TestOwnListenersOfRuntimes(t *testing.T) {
	atExtremes(t, func(b box) {
		if testing.Short() {
			b.Skip("slow")
		}
		rig.Need(b, "node", "java")
		q := freePort()
		forbidden := b.serve("tcp", "127.0.0.1:"+q)
		b.run("", "node", "-e", `
const server = net.createServer(c => c.end("k")).listen(0, () =>
	net.connect(server.address().port, "localhost").on("data", data =>
		net.connect(`+q+`, "127.0.0.1").on("error", e => { console.log(data + "", e.code); server.close() })))
`).Want(0, "k EACCES\n")
		buildJava(b)
		b.run("--ro "+world, "java", "-XX:TieredStopAtLevel=1", "-cp", world, "Own", q).Want(0, "k\nPermission denied\n")
		b.untouched(forbidden)
	})
}

func TestClosedListenersPortIsAStrangers(t *testing.T) {
	everywhere(t, func(b box) {
		port := freePort()
		d := b.Background(b.confined("--listen "+port, b.python(`
l = create_server(("127.0.0.1", %[1]s))
s = dial("127.0.0.1", %[1]s)
l.close()
pause()
fails(ECONNREFUSED, dial, "127.0.0.1", %[1]s)
`, port)...))
		d.Line()
		stranger := b.serve("tcp", "127.0.0.1:"+port)
		b.finish(d)
		b.untouched(stranger)
	})
}

func TestListenerTurnedClientLosesItsPort(t *testing.T) {
	on(t, func(b box) {
		d := b.Background(b.confined("", b.python(`
(l, port), (other, other_port) = listener(), listener()
fails(EISCONN, l.connect, ("127.0.0.1", other_port))
l.shutdown(SHUT_RDWR)
assert l.connect_ex(("127.0.0.1", other_port)) in (0, EINVAL)  # the newest kernels refuse
pause(port)
fails(ECONNREFUSED, dial, "127.0.0.1", port)
`)...))
		stranger := b.serve("tcp", "127.0.0.1:"+d.Line())
		b.finish(d)
		b.untouched(stranger)
	}, host{}, host{ABI: 2})
}

func TestIPv4WildcardDoesNotOwnIPv6(t *testing.T) {
	atExtremes(t, func(b box) {
		port := freePort()
		stranger := b.serve("tcp", "[::1]:"+port)
		b.passes("--listen 0.0.0.0:"+port, `
l, port = listener("::", %s)
same(dial("::1", port).getpeername()[0], "::ffff:127.0.0.1")
`, port)
		b.untouched(stranger)
	})
}

// reaches reports whether an outsider can connect.
func reaches(host, port string) bool {
	conn, err := net.Dial("tcp", net.JoinHostPort(host, port))
	return err == nil && conn.Close() == nil
}

func TestListenFlag(t *testing.T) {
	everywhere(t, func(b box) {
		local, one, all := freePort(), freePort(), freePort()
		d := b.Background(b.confined("--listen "+local+" --listen "+goodIP+":"+one+" --listen 0.0.0.0:"+all, b.python(`
held = [listener("0.0.0.0", port) for port in (%s, %s, %s)]
fails(EACCES, listener, %q, held[0][1])
dial("127.0.0.1", held[0][1]), dial("127.0.0.1", held[2][1])
pause()
`, local, one, all, goodIP)...))
		d.Line()
		for port, want := range map[string][3]bool{local: {true, false, false}, one: {false, true, false}, all: {true, true, true}} {
			if got := [3]bool{reaches("127.0.0.1", port), reaches(goodIP, port), reaches(otherIP, port)}; got != want {
				b.Errorf("port %s is reached at %v, want %v", port, got, want)
			}
		}
		b.finish(d)
	})
}

func TestWebServerIsFetchedFromOutside(t *testing.T) {
	on(t, func(b box) {
		rig.Need(b, "python3", "curl")
		port := freePort()
		b.Write("page", "hello\n")
		b.Start(b.confined("--listen "+port, "python3", "-m", "http.server", port))
		b.Eventually("it listens", func() bool { return reaches("127.0.0.1", port) })
		b.unconfined("curl", "-sS", "localhost:"+port+"/page").Want(0, "hello\n")
	}, host{})
}

func TestInheritedListener(t *testing.T) {
	on(t, func(b box) {
		l, err := net.Listen("tcp", ":"+freePort())
		b.Must(err)
		file, err := l.(*net.TCPListener).File()
		b.Must(err)
		defer func() { _, _ = l.Close(), file.Close() }()
		cmd := b.confined("--pass-fd 3", b.python("socket(fileno=3).listen()")...)
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		b.succeeded(b.Start(cmd)())
	}, host{})
}

func TestShareNet(t *testing.T) {
	everywhere(t, func(b box) {
		socket := b.Outside + "/s"
		forbidden := b.serve("unix", socket)
		b.passes("--share-net", `
same(fetch("www.good.test"), %q)
l, port = listener("0.0.0.0", %s)
same(l.getsockname()[0], "0.0.0.0")
dial(%q, port)
a, b = udp(), udp()
a.bind(("127.0.0.1", 0))
b.connect(a.getsockname())
b.send(b"k")
same(a.recvfrom(9), (b"k", b.getsockname()))
fails(EACCES, unix_dial, %q)
u = unix_listener("own")
unix_dial("own")
`, goodIP, freePort(), otherIP, socket)
		b.untouched(forbidden)
	})
}
