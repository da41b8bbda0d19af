package egress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// socketPath is short enough for a socket, which t.TempDir need not be.
func socketPath(t testing.TB) string {
	dir := must(os.MkdirTemp("", "egress"))
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	return filepath.Join(dir, "s")
}

func start(t testing.TB, s *Server, text string) (path string) {
	path, s.host = socketPath(t), newWorld(t).host
	s.SetRules(rules(text))
	check(s.Listen(path))
	go func() { check(s.Serve()) }()
	t.Cleanup(func() { check(s.Close()) })
	return path
}

func through(path, own string) spec.Network {
	n := rules(own)
	n.Broker = path
	return n
}

func attach(t testing.TB, path, own string) *gate {
	g := must(Dial(through(path, own)))
	t.Cleanup(func() { check(g.Close()) })
	return g.(*gate)
}

func wantProblem(t *testing.T, err error, cause string) {
	t.Helper()
	var p *spec.Problem
	if !errors.As(err, &p) || !strings.Contains(p.Cause, cause) || p.Remedy == "" {
		t.Errorf("got %v; want a problem with %q", err, cause)
	}
}

func TestBrokerDecidesAndLogs(t *testing.T) {
	var log bytes.Buffer
	s, web := &Server{Log: &log}, greeter(t)
	path := start(t, s, "*.test:1,2 !b.test "+web.String())
	g := attach(t, path, "")
	check(visit(g, unix.AF_INET, web))
	if err := visit(g, unix.AF_INET, greeter(t)); err != unix.EACCES {
		t.Errorf("another port: %v", err)
	}
	for _, c := range []struct {
		name string
		err  error
	}{{"www.test", nil}, {"b.test", ErrDenied}, {"gone.test", ErrNotFound}} {
		if _, err := g.Lookup(t.Context(), c.name, IPv4); err != c.err {
			t.Errorf("%s: %v", c.name, err)
		}
	}
	expect(t, g, "192.0.2.3:1")
	expect(t, attach(t, path, ""), "!192.0.2.3:1")
	check(s.Close())

	var got []string
	for line := range bytes.Lines(log.Bytes()) {
		var e entry
		if check(json.Unmarshal(line, &e)); e.PID != os.Getpid() || e.UID != os.Geteuid() || e.Time.IsZero() {
			t.Errorf("wrong origin in %s", line)
		}
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(e.Action, e.Name, e.Verdict, e.Rule)), " "))
	}
	want := "connect allow tcp://" + web.String() + "|connect deny|lookup www.test allow tcp://*.test:1-2|lookup b.test deny b.test|" +
		"lookup gone.test allow tcp://*.test:1-2|admit www.test allow tcp://*.test:1-2|admit deny"
	if strings.Join(got, "|") != want {
		t.Errorf("log:\n%s", &log)
	}
}

func TestBrokerReloadAndDeath(t *testing.T) {
	s := new(Server)
	path := start(t, s, "a.test:1,2 slow.test")
	g := attach(t, path, "*.test:2,3")
	must(g.Lookup(t.Context(), "a.test", IPv4))
	expect(t, g, "192.0.2.1:2 !192.0.2.1:1 !192.0.2.1:3")

	slow := make(chan error)
	go func() {
		_, err := g.Lookup(t.Context(), "slow.test", IPv4)
		slow <- err
	}()
	for len(g.broker.lookups) == 0 {
		time.Sleep(time.Millisecond)
	}
	must(g.Lookup(t.Context(), "a.test", IPv6))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := g.Lookup(ctx, "slow.test", IPv6); err != context.DeadlineExceeded {
		t.Errorf("a look-up that was given up: %v", err)
	}
	s.SetRules(rules("a.test:3"))
	expect(t, g, "!192.0.2.1:2 192.0.2.1:3")

	check(s.Close())
	if err := <-slow; err == nil {
		t.Error("a look-up outlived the broker")
	}
	if err := g.Admit(spec.TCP, netip.MustParseAddrPort("192.0.2.1:3")); err != errBrokerGone && err != unix.EACCES {
		t.Errorf("with no broker: %v", err)
	}
	_, err := Dial(through(path, ""))
	wantProblem(t, err, "no such file")
}

func TestListen(t *testing.T) {
	path := start(t, new(Server), "")
	wantProblem(t, new(Server).Listen(path), "another server")
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("mode %o", mode)
	}
	wantProblem(t, new(Server).Listen(strings.Repeat("x", 200)), "bytes")

	path = socketPath(t)
	replaceFile(path, "keep")
	wantProblem(t, new(Server).Listen(path), "not a socket")
	check(os.Remove(path))

	stale := must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	stale.SetUnlinkOnClose(false)
	check(stale.Close())
	s := &Server{UIDs: []int{os.Geteuid() + 1}}
	check(s.Listen(path))
	if listed, other := s.enter(os.Geteuid()+1), s.enter(os.Geteuid()+2); listed != nil || other != unix.EACCES {
		t.Errorf("a listed uid: %v; another: %v", listed, other)
	}
	check(s.Close())
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Errorf("after Close: %v", err)
	}
}

func TestBrokerChecksSockets(t *testing.T) {
	web := greeter(t)
	g := attach(t, start(t, new(Server), web.String()), "")
	if _, err := g.Socket(unix.AF_UNIX, unix.SOCK_STREAM); err != unix.EAFNOSUPPORT {
		t.Errorf("a UNIX socket: %v", err)
	}
	if _, err := g.Socket(unix.AF_INET, unix.SOCK_RAW); err != unix.EPROTOTYPE {
		t.Errorf("a raw socket: %v", err)
	}
	for fd, want := range map[int]error{
		must(newSocket(unix.AF_INET, unix.SOCK_DGRAM)):  unix.EPROTOTYPE,
		must(newSocket(unix.AF_UNIX, unix.SOCK_STREAM)): unix.EPROTOTYPE,
		must(newSocket(unix.AF_INET, unix.SOCK_STREAM)): unix.EINVAL, // it blocks
		must(unix.Open(os.DevNull, unix.O_RDONLY, 0)):   unix.ENOTSOCK,
		noFD: unix.EBADF,
	} {
		if err := g.Connect(fd, spec.TCP, web); err != want {
			t.Errorf("got %v; want %v", err, want)
		}
		closeFD(fd)
	}
	check(visit(g, unix.AF_INET, web))
}

func TestBadClientsHurtNobody(t *testing.T) {
	web := greeter(t)
	path := start(t, new(Server), web.String())
	dial := func() *net.UnixConn {
		conn := must(net.DialUnix("unix", nil, &net.UnixAddr{Name: path}))
		t.Cleanup(func() { _ = conn.Close() })
		check(conn.SetDeadline(time.Now().Add(10 * time.Second)))
		return conn
	}
	admit := destFrame(opAdmit, spec.TCP, web, noFD).encode()
	must(dial().Write(admit[:3])) // and stays stuck

	// The pipe ends only when the broker has closed every stray copy.
	r, w, err := os.Pipe()
	check(err)
	stray := int(w.Fd())
	for _, c := range []struct {
		data []byte
		fds  []int
	}{
		{admit, []int{stray}},
		{admit, []int{stray, stray, stray, stray, stray, stray}},
		{admit[:3], []int{stray}},
		{[]byte("GET / HTTP/1.0\r\n"), []int{stray}},
		{frame{op: opLookup, body: make([]byte, 1000)}.encode(), []int{stray}},
		{frame{op: opHandOver}.encode(), []int{stray}},
	} {
		conn := dial()
		must(io.ReadFull(conn, make([]byte, headerSize)))
		_, _, err := conn.WriteMsgUnix(c.data, unix.UnixRights(c.fds...), nil)
		check(errors.Join(err, conn.Close()))
	}
	check(errors.Join(w.Close(), r.SetReadDeadline(time.Now().Add(10*time.Second))))
	if _, err := r.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("a stray descriptor stayed open: %v", err)
	}
	check(r.Close())

	deaf := dial()
	for err == nil {
		_, err = deaf.Write(admit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a client that never reads was kept")
	}
	check(visit(attach(t, path, ""), unix.AF_INET, web))
}

func TestManyClients(t *testing.T) {
	web := greeter(t)
	path := start(t, new(Server), "a.test "+web.String())
	var wg sync.WaitGroup
	var gates []*gate
	for range 200 {
		gates = append(gates, attach(t, path, ""))
	}
	must(gates[0].Lookup(t.Context(), "a.test", IPv4)) // spares the mock a burst that it would drop
	running := make(chan struct{}, 100)                // macOS caps a listener's backlog at 128
	for _, g := range gates {
		wg.Go(func() {
			_, err := g.Lookup(t.Context(), "a.test", IPv4)
			running <- struct{}{}
			if err := errors.Join(err, visit(g, unix.AF_INET, web)); err != nil {
				t.Error(err)
			}
			<-running
		})
	}
	wg.Wait()
}

func TestHandOver(t *testing.T) {
	policy, gates := bytes.Repeat([]byte("policy"), 100000), make(chan Gate)
	s := &Server{Adopt: func(fd int, got []byte, g Gate) {
		must(unix.Write(fd, fmt.Append(nil, bytes.Equal(got, policy))))
		closeFD(fd)
		gates <- g
	}}
	r, w, err := os.Pipe()
	check(err)
	check(must(HandOver(through(start(t, s, "a.test:1,2"), "a.test:2,3")))(int(w.Fd()), policy))
	wantProblem(t, must(HandOver(through(start(t, new(Server), ""), "")))(int(w.Fd()), nil), "not supported")
	check(w.Close())
	if same := must(io.ReadAll(r)); string(same) != "true" {
		t.Errorf("the policy arrived whole: %s", same)
	}
	check(r.Close())
	g := <-gates
	must(g.Lookup(t.Context(), "a.test", IPv4))
	expect(t, g, "192.0.2.1:2 !192.0.2.1:1 !192.0.2.1:3")
	check(s.Close())
	expect(t, g, "!192.0.2.1:2")
}

func FuzzDecodeFrame(f *testing.F) {
	f.Add(destFrame(opConnect, spec.TCP, netip.MustParseAddrPort("[fe80::1%2]:80"), noFD).encode())
	f.Add(frame{op: opHandOver, body: []byte("{}")}.encode())
	g := newWorld(f).with("192.0.2.1:1 a.test")
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := decodeFrame(bytes.NewReader(data))
		if err != nil {
			return
		}
		if !bytes.HasPrefix(data, got.encode()) || got.op != opHandOver && len(got.body) > maxRequest {
			t.Errorf("%x became %+v", data, got)
		}
		if p, to, err := got.dest(); err == nil && g.Admit(p, to) == nil && (p != spec.TCP || to.Port() != 1) {
			t.Errorf("admitted %v %v", p, to)
		}
	})
}
