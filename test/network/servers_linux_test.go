package network

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/net/dns/dnsmessage"
)

// The name servers. Only the second knows the name moved.good.test.
const (
	firstResolver  = "127.0.0.53"
	secondResolver = "127.0.0.54"
)

// asked holds each name that has reached a name server.
var asked sync.Map

// wasAsked reports whether a name server heard of that host of other.test. With
// the search domain after it, it is another name, and an allowed one.
func wasAsked(label string) bool {
	_, found := asked.Load(label + ".other.test.")
	return found
}

func zone(server, name string) (aliases, addrs []string) {
	switch {
	case name == "alias.good.test.":
		return []string{"hop.cdn.test.", "edge.cdn.test."}, []string{goodIP}
	case name == "six.good.test.":
		return nil, []string{goodIP6}
	case name == "big.good.test.": // too many for a datagram
		for i := range 100 {
			addrs = append(addrs, fmt.Sprint("198.51.100.", i+1))
		}
		return nil, addrs
	case name == "private.good.test.":
		return nil, []string{privateIP}
	case name == "rebound.good.test.":
		return nil, []string{"127.0.0.1"}
	case name == "www.good.test.", name == "moved.good.test." && server == secondResolver:
		return nil, []string{goodIP}
	case strings.HasSuffix(name, ".other.test."):
		return nil, []string{otherIP}
	}
	return nil, nil
}

func resolve(server string, query []byte, limit int) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	q := m.Questions[0]
	name := strings.ToLower(q.Name.String())
	asked.Store(name, true)
	aliases, addrs := zone(server, name)
	if m.Response, m.RecursionAvailable, m.Additionals = true, true, nil; addrs == nil {
		m.RCode = dnsmessage.RCodeNameError
	}
	owner := q.Name
	add := func(body dnsmessage.ResourceBody) {
		m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: owner, Class: q.Class, TTL: 60}, Body: body})
	}
	for _, alias := range aliases {
		add(&dnsmessage.CNAMEResource{CNAME: dnsmessage.MustNewName(alias)})
		owner = dnsmessage.MustNewName(alias)
	}
	for _, text := range addrs {
		if addr := netip.MustParseAddr(text); addr.Is4() && q.Type == dnsmessage.TypeA {
			add(&dnsmessage.AResource{A: addr.As4()})
		} else if addr.Is6() && q.Type == dnsmessage.TypeAAAA {
			add(&dnsmessage.AAAAResource{AAAA: addr.As16()})
		}
	}
	reply, _ := m.Pack()
	if len(reply) > limit {
		m.Truncated, m.Answers = true, nil
		reply, _ = m.Pack()
	}
	return reply
}

func serveNames() error {
	for _, server := range []string{firstResolver, secondResolver} {
		packets, err := net.ListenPacket("udp", server+":53")
		streams, err2 := net.Listen("tcp", server+":53")
		if err := errors.Join(err, err2); err != nil {
			return err
		}
		go eachPacket(packets, func(query []byte) []byte { return resolve(server, query, 512) })
		go eachConn(streams, func(conn net.Conn) {
			for size := uint16(0); binary.Read(conn, binary.BigEndian, &size) == nil; {
				query := make([]byte, size)
				_, _ = io.ReadFull(conn, query)
				reply := resolve(server, query, 65535)
				_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
			}
		})
	}
	return nil
}

const gitRefs = "0123456789012345678901234567890123456789\trefs/heads/main\n"

// serveWeb tells whoever comes to port 80, on any address, which one they reached.
func serveWeb() error {
	l, err := net.Listen("tcp", ":80")
	if err == nil {
		go eachConn(l, func(conn net.Conn) { web(conn, func(string) {}) })
	}
	return err
}

func web(conn net.Conn, heard func(line string)) {
	lines := bufio.NewScanner(conn)
	body := conn.LocalAddr().(*net.TCPAddr).IP.String() + "\n"
	for lines.Scan() && lines.Text() != "" {
		if heard(lines.Text()); strings.HasPrefix(lines.Text(), "GET /repo/info/refs") {
			body = gitRefs
		}
	}
	_, _ = fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func eachConn(l net.Listener, serve func(net.Conn)) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go func() {
			serve(conn)
			_ = conn.Close()
		}()
	}
}

func eachPacket(conn net.PacketConn, answer func([]byte) []byte) {
	packet := make([]byte, 1<<16)
	for n, from, err := conn.ReadFrom(packet); err == nil; n, from, err = conn.ReadFrom(packet) {
		if reply := answer(packet[:n]); from != nil {
			_, _ = conn.WriteTo(reply, from)
		}
	}
}

var lastPort atomic.Int32

// freePort is one that no other test has, below the ephemeral ones.
func freePort() string { return fmt.Sprint(10000 + lastPort.Add(1)) }

// server is one outside the sandbox.
type server struct {
	conns atomic.Int64

	mu       sync.Mutex
	messages []string // datagrams, and the lines of requests
}

func (s *server) record(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, message)
}

func (s *server) received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// serve starts a server. It echoes datagrams, and answers streams as the web server.
func (b box) serve(network, address string) *server {
	b.Helper()
	s := new(server)
	if network == "udp" || network == "unixgram" {
		conn, err := net.ListenPacket(network, address)
		b.Must(err)
		b.Cleanup(func() { _ = conn.Close() })
		go eachPacket(conn, func(datagram []byte) []byte {
			s.record(string(datagram))
			return datagram
		})
	} else {
		l, err := net.Listen(network, address)
		b.Must(err)
		b.Cleanup(func() { _ = l.Close() })
		go eachConn(l, func(conn net.Conn) {
			if s.conns.Add(1); network == "tcp" {
				web(conn, s.record)
			}
		})
	}
	if address[0] == '/' {
		b.Must(os.Chmod(address, 0o777))
	}
	return s
}

// untouched checks that nothing reached the servers.
func (b box) untouched(servers ...*server) {
	b.Helper()
	for i, s := range servers {
		if s.conns.Load() != 0 || len(s.received()) != 0 {
			b.Errorf("forbidden server %d got %d connections and messages %q", i, s.conns.Load(), s.received())
		}
	}
}
