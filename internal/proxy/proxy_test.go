package proxy

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gosandbox/internal/egress"
	"gosandbox/internal/spec"
)

// names stands in for the host's network: every name is the loopback address.
type names struct {
	egress.Gate
	mu    sync.Mutex
	asked []string
}

func (n *names) Lookup(_ context.Context, name string, _ egress.Family) (egress.Answer, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.asked = append(n.asked, name); name == "missing.test" {
		return egress.Answer{}, egress.ErrNotFound
	}
	// Nothing listens on the first, so each connection has to try the second.
	return egress.Answer{Addrs: []netip.Addr{netip.IPv6Loopback(), netip.MustParseAddr("127.0.0.1")}, FromHosts: true}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, allow ...string) (*Server, *names) {
	var rules spec.Network
	for _, text := range allow {
		rules.Allow = append(rules.Allow, must(spec.ParseAllow(text)))
	}
	host := &names{Gate: egress.Open()}
	s := must(Start(egress.Narrow(host, rules)))
	t.Cleanup(s.Close)
	return s, host
}

func portOf(l net.Listener) string { return fmt.Sprint(":", l.Addr().(*net.TCPAddr).Port) }

func (s *Server) credential() string {
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+s.password)) + "\r\n"
}

// ask sends a request line, headers and what follows them in one write.
func ask(t *testing.T, s *Server, line, headers, after string) (*net.TCPConn, *bufio.Reader) {
	conn := must(net.DialTCP("tcp", nil, s.address))
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	must(io.WriteString(conn, line+" HTTP/1.1\r\nHost: allowed.test\r\n"+headers+"\r\n"+after))
	return conn, bufio.NewReader(conn)
}

func status(reply *bufio.Reader) int {
	return must(http.ReadResponse(reply, &http.Request{Method: http.MethodHead})).StatusCode
}

func TestDecisions(t *testing.T) {
	var reached atomic.Int32
	open := httptest.NewServer(http.NotFoundHandler())
	shut := httptest.NewUnstartedServer(http.NotFoundHandler())
	shut.Config.ConnState = func(net.Conn, http.ConnState) { reached.Add(1) }
	shut.Start()
	defer open.Close()
	defer shut.Close()
	gone := must(net.Listen("tcp4", "127.0.0.1:0"))
	yes, no, dead := portOf(open.Listener), portOf(shut.Listener), portOf(gone)
	s, host := start(t, "allowed.test"+yes, "allowed.test"+dead, "missing.test", "*.wild.test:*")
	other, _ := start(t)
	_ = gone.Close()
	for _, c := range []struct {
		line, credential string
		want             int
	}{
		{"CONNECT allowed.test" + yes, s.credential(), 200},
		{"CONNECT ALLOWED.test." + yes, s.credential(), 200},
		{"GET http://allowed.test" + yes + "/", s.credential(), 404},
		{"CONNECT allowed.test" + yes, "", 407},
		{"GET http://allowed.test" + yes + "/", other.credential(), 407},
		{"CONNECT allowed.test" + no, s.credential(), 403},
		{"GET http://allowed.test" + no + "/", s.credential(), 403},
		{"CONNECT denied.test" + yes, s.credential(), 403},
		{"GET http://denied.test" + yes + "/", s.credential(), 403},
		{"CONNECT 127.0.0.1" + no, s.credential(), 403},
		{"CONNECT [::ffff:127.0.0.1]" + no, s.credential(), 403},
		{"CONNECT a.wild.test" + no, s.credential(), 403}, // a wildcard never admits loopback
		{"CONNECT allowed.test" + dead, s.credential(), 502},
		{"CONNECT missing.test:443", s.credential(), 502},
		{"CONNECT allowed.test", s.credential(), 400},
		{"CONNECT allowed.test:65536", s.credential(), 400},
		{"GET /", s.credential(), 400},
		{"GET ftp://allowed.test" + yes + "/", s.credential(), 400},
		{"GET http://allowed.test" + yes + "/", s.credential() + "X: " + strings.Repeat("x", maxHeader+8<<10) + "\r\n", 431},
	} {
		if _, reply := ask(t, s, c.line, c.credential, ""); status(reply) != c.want {
			t.Errorf("%s: want %d", c.line, c.want)
		}
	}
	if reached.Load() != 0 || slices.Contains(host.asked, "denied.test") {
		t.Errorf("a denied port got %d connections; the names looked up were %q", reached.Load(), host.asked)
	}
}

func TestPlainRequestArrivesAsSentButForThePassword(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(w, r.Host, r.RequestURI, r.Header, string(must(io.ReadAll(r.Body))))
	}))
	defer origin.Close()
	at := "allowed.test" + portOf(origin.Listener)
	s, _ := start(t, at)
	_, reply := ask(t, s, "POST http://"+at+"/a%2Fb?x=1;y", s.credential()+"Content-Length: 4\r\nX-Own: 1\r\n", "body")
	got := string(must(io.ReadAll(must(http.ReadResponse(reply, nil)).Body)))
	if want := at + " /a%2Fb?x=1;y map[Connection:[close] Content-Length:[4] X-Own:[1]] body\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// echo answers only once its client has finished writing.
func echo(t *testing.T) string {
	l := must(net.Listen("tcp4", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		if conn, err := l.Accept(); err == nil {
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
			_ = conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestTunnelCarriesEarlyBytesAndAHalfClose(t *testing.T) {
	at := echo(t)
	s, _ := start(t, at)
	conn, reply := ask(t, s, "CONNECT "+at, s.credential(), "early")
	rest := strings.Repeat("0123456789", 400_000)
	must(io.WriteString(conn, rest))
	if err := conn.CloseWrite(); err != nil || status(reply) != 200 {
		t.Fatal("no tunnel", err)
	}
	if got := string(must(io.ReadAll(reply))); got != "early"+rest {
		t.Errorf("got %d bytes back", len(got))
	}
}

func TestCloseEndsTunnels(t *testing.T) {
	at := echo(t)
	s, _ := start(t, at)
	_, reply := ask(t, s, "CONNECT "+at, s.credential(), "")
	if status(reply) != 200 {
		t.Fatal("no tunnel")
	}
	s.Close()
	if _, err := reply.ReadByte(); err != io.EOF {
		t.Errorf("got %v", err)
	}
}

func TestClosedConnectionsFreeTheirSlots(t *testing.T) {
	s, _ := start(t)
	for range maxClients + 8 {
		conn, reply := ask(t, s, "GET /", "", "")
		if status(reply) != 407 || conn.Close() != nil {
			t.Fatal("no answer")
		}
	}
}
