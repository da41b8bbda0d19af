package egress

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const fixtureHosts = "127.0.0.5 Mine.test alias.test # note\n10.1.1.1 nas.test\n198.51.100.9 pinned.test\n0.0.0.0 ads.test\n"

// zone is the mock name server's data: addresses, or one alias.
func zone(name string) (values []string, exists bool) {
	if name == "many.test" {
		for i := range 100 {
			values = append(values, fmt.Sprint("203.0.113.", i))
		}
		return values, true
	}
	text, exists := map[string]string{
		"a.test":       "192.0.2.1 2001:db8::1",
		"b.test":       "192.0.2.2",
		"www.test":     "edge.cdn",
		"edge.cdn":     "node.cdn",
		"node.cdn":     "192.0.2.3",
		"loop.test":    "loop.test",
		"private.test": "10.0.0.1",
		"rebind.test":  "127.0.0.1 ::ffff:127.0.0.1 64:ff9b::7f00:1",
		"mixed.test":   "10.0.0.1 192.0.2.4",
		"db.corp.test": "10.0.0.2",
	}[name]
	return strings.Fields(text), exists
}

// world is a host whose files are fixtures and whose name server is a mock on
// loopback. The server never answers for slow.test.
type world struct {
	*host
	mu    sync.Mutex
	asked []string
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newWorld(t testing.TB) *world {
	var udp *net.UDPConn
	var tcp net.Listener
	for try := 0; tcp == nil; try++ {
		socket := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		t.Cleanup(func() { _ = socket.Close() })
		listener, err := net.Listen("tcp", socket.LocalAddr().String())
		if udp, tcp = socket, listener; err != nil && try == 20 {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { _ = tcp.Close() })
	dir := t.TempDir()
	w := &world{host: &host{
		watchHosts(filepath.Join(dir, "hosts")),
		watchResolver(filepath.Join(dir, "resolv.conf"), udp.LocalAddr().(*net.UDPAddr).AddrPort().Port()),
	}}
	replaceFile(w.hosts.path, fixtureHosts)
	replaceFile(w.resolver.path, "nameserver 127.0.0.1\nsearch other.test corp.test\n")
	go w.serveUDP(udp)
	go w.serveTCP(tcp)
	return w
}

func replaceFile(path, text string) {
	check(os.WriteFile(path+".new", []byte(text), 0o600))
	check(os.Rename(path+".new", path))
}

func (w *world) serveUDP(conn *net.UDPConn) {
	for buf := make([]byte, 512); ; {
		n, from, err := conn.ReadFromUDP(buf)
		if err != nil {
			return
		}
		if reply := w.answer(buf[:n], 512); reply != nil {
			_, _ = conn.WriteToUDP(append([]byte{^reply[0]}, reply[1:]...), from) // a stray, to be passed over
			_, _ = conn.WriteToUDP(reply, from)
		}
	}
}

func (w *world) serveTCP(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if query, err := readFramed(conn); err == nil {
			_, _ = conn.Write(framed(w.answer(query, streamSize)))
		}
		_ = conn.Close()
	}
}

func (w *world) answer(query []byte, size int) []byte {
	var m dnsmessage.Message
	check(m.Unpack(query))
	q := m.Questions[0]
	name := strings.TrimSuffix(q.Name.String(), ".")
	w.mu.Lock()
	w.asked = append(w.asked, name)
	w.mu.Unlock()
	if name == "slow.test" {
		return nil
	}
	add := func(owner string, body dnsmessage.ResourceBody) {
		header := dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(owner + "."), Class: dnsmessage.ClassINET, TTL: 300}
		m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: body})
	}
	add("unasked.test", &dnsmessage.AResource{A: [4]byte{192, 0, 2, 99}})
	values, exists := zone(name)
	if m.Response = true; !exists {
		m.RCode = dnsmessage.RCodeNameError
	}
	for ; len(values) > 0; values = values[1:] {
		switch addr, err := netip.ParseAddr(values[0]); {
		case err != nil:
			add(name, &dnsmessage.CNAMEResource{CNAME: dnsmessage.MustNewName(strings.ToUpper(values[0]) + ".")})
			if name != values[0] {
				name = values[0]
				next, _ := zone(name)
				values = append(values, next...)
			}
		case addr.Is4() && q.Type == dnsmessage.TypeA:
			add(name, &dnsmessage.AResource{A: addr.As4()})
		case addr.Is6() && q.Type == dnsmessage.TypeAAAA:
			add(name, &dnsmessage.AAAAResource{AAAA: addr.As16()})
		}
	}
	if len(must(m.Pack())) > size {
		m.Truncated, m.Answers = true, nil
	}
	return must(m.Pack())
}

func (w *world) questions() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.asked)
}

// rules reads allows and, after a "!", blocks.
func rules(text string) (n spec.Network) {
	for word := range strings.FieldsSeq(text) {
		if block, ok := strings.CutPrefix(word, "!"); ok {
			n.Block = append(n.Block, must(spec.ParseBlock(block)))
		} else {
			n.Allow = append(n.Allow, must(spec.ParseAllow(word)))
		}
	}
	return n
}

func (w *world) with(text string) *gate { return w.gate(newPolicy(rules(text))) }

// expect checks decisions, with no packet. Those after a "!" must be denials.
func expect(t *testing.T, g Gate, dests string) {
	t.Helper()
	for word := range strings.FieldsSeq(dests) {
		var want error
		dest, denied := strings.CutPrefix(word, "!")
		if denied {
			want = unix.EACCES
		}
		p := spec.TCP
		dest, udp := strings.CutPrefix(dest, "udp://")
		if udp {
			p = spec.UDP
		}
		if got := g.Admit(p, netip.MustParseAddrPort(dest)); got != want {
			t.Errorf("Admit(%v, %s) = %v; want %v", p, dest, got, want)
		}
	}
}

// greeter listens on loopback and says "hi" to each caller.
func greeter(t testing.TB) netip.AddrPort {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("hi"))
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

// visit connects through a gate and reads the greeting.
func visit(g Gate, domain int, to netip.AddrPort) error {
	fd, err := g.Socket(domain, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	check(unix.SetNonblock(fd, true))
	file := os.NewFile(uintptr(fd), "socket")
	defer func() { _ = file.Close() }()
	if err := g.Connect(fd, spec.TCP, to); err != nil && err != unix.EINPROGRESS {
		return err
	}
	var got [2]byte
	if _, err := file.Read(got[:]); err != nil || string(got[:]) != "hi" {
		return fmt.Errorf("read %q: %w", got, err)
	}
	return nil
}
