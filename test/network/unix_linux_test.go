package network

import (
	"slices"
	"testing"
)

func TestUnixStreams(t *testing.T) {
	everywhere(t, func(b box) {
		named, other, inside := b.Outside+"/named", b.Outside+"/other", b.Dir+"/strangers"
		abstract, hidden := "@named"+freePort(), "@other"+freePort()
		b.serve("unix", named)
		b.serve("unix", abstract)
		forbidden := []*server{b.serve("unix", other), b.serve("unix", inside), b.serve("unix", hidden)}
		const ordinary = `
named, abstract, other, hidden = %q, %q, %q, %q
unix_dial(named), unix_dial(abstract)
for name in "own", os.environ["TMPDIR"] + "/own", hidden + "own":
    for kind in SOCK_STREAM, SOCK_SEQPACKET:
        l = unix_listener(name, kind)
        unix_dial(name, kind).send(b"k")
        same(l.accept()[0].recv(1), b"k")
        l.close()
        fails(ECONNREFUSED, unix_dial, name, kind)
        if name[0] != "@":
            os.unlink(name)
fails(ENOENT, unix_dial, "absent")

l = unix_listener("full", backlog=0)
first, s = unix_dial("full"), socket(AF_UNIX)
s.setsockopt(SOL_SOCKET, SO_SNDTIMEO, seconds(0.01))
fails(EAGAIN, s.connect, "full")
os.rename("full", "renamed")
l.accept()
s.connect("renamed")
os.unlink("renamed")
`
		b.control(ordinary, named, abstract, other, hidden)
		b.passes("--unix "+named+" --unix "+abstract, ordinary+`
os.symlink(other, "link")
for name in other, "link", "strangers", f"/proc/self/fd/{os.open(other, os.O_PATH)}":
    fails(EACCES, unix_dial, name)
fails(EPERM, unix_dial, hidden)

# Binding a name does not make a stranger's socket the command's own.
l = unix_listener(hidden, SOCK_SEQPACKET)
fails(EPERM, unix_dial, hidden)
l = socket(AF_UNIX)
l.bind("decoy")
os.rename("strangers", "decoy")
l.listen()
fails(EACCES, unix_dial, "decoy")
`, named, abstract, other, hidden)
		b.passes("", "fails(EACCES, unix_dial, %q); fails(EPERM, unix_dial, %q)", named, abstract)
		b.untouched(forbidden...)
	})
}

func TestUnixDatagrams(t *testing.T) {
	everywhere(t, func(b box) {
		other, hidden := b.Outside+"/other", "@other"+freePort()
		forbidden := []*server{b.serve("unixgram", other), b.serve("unixgram", hidden)}
		const own = `
other, hidden = %q, unix_name(%q)
for name, error in (other, EACCES), (hidden, EPERM):
    fails(error, udp(AF_UNIX).connect, name)
    fails(error, udp(AF_UNIX).sendto, b"x", name)
    for s in udp(AF_UNIX), socketpair(AF_UNIX, SOCK_DGRAM)[0]:
        try:
            s.sendmsg([b"x"], [], 0, name)
        except OSError:
            pass
for name in os.environ["TMPDIR"] + "/own", hidden + "own":
    server, s = udp(AF_UNIX), udp(AF_UNIX)
    server.bind(name)
    s.sendto(b"to", name)
    s.connect(name)
    s.send(b"connected")
    same((server.recv(9), server.recv(9)), (b"to", b"connected"))
a, b = socketpair(AF_UNIX, SOCK_DGRAM)
a.send(b"1"), a.send(b"2")
same(b.recv(9), b"1")
`
		b.passes("", own, other, hidden)
		for _, name := range []string{b.Outside + "/named", "@named" + freePort()} {
			s := b.serve("unixgram", name)
			b.passes("--unix "+name, own+`
name, s = unix_name(%q), udp(AF_UNIX)
try:
    udp(AF_UNIX).bind(name)  # which must not divert what follows
except OSError:
    pass
s.sendto(b"to", name)
s.sendmsg([b"msg"], [], 0, name)
s.connect(name)
for _ in range(600):  # more than the server's queue holds
    s.send(b"more")
s.sendto(b"last", name)
`, other, hidden, name)
			want := slices.Concat([]string{"to", "msg"}, slices.Repeat([]string{"more"}, 600), []string{"last"})
			b.Eventually("the last has arrived", func() bool { return slices.Contains(s.received(), "last") })
			if got := s.received(); !slices.Equal(got, want) {
				b.Errorf("%s got %d datagrams, starting with %q", name, len(got), got[:min(3, len(got))])
			}
		}
		b.untouched(forbidden...)
	})
}
