// Package proxy puts an egress gate behind an HTTP proxy on the loopback address.
// That is how macOS holds an allow-list: Seatbelt can open a port, but cannot name
// a host. It is not linked into the Linux binary.
package proxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"gosandbox/internal/egress"
)

const (
	maxClients    = 512 // connections at once; more wait to be accepted
	maxHeader     = 64 << 10
	headerTimeout = 30 * time.Second
	user          = "gosandbox"
)

// Server is one run's proxy. Every local program can reach its port, so it serves
// only those that have its password.
type Server struct {
	gate     egress.Gate
	password string
	address  *net.TCPAddr
	front    *http.Server
	plain    *httputil.ReverseProxy
	running  context.Context
	stop     context.CancelFunc
}

// Start serves on a free port until Close. The gate stays the caller's.
func Start(gate egress.Gate) (*Server, error) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("cannot start the proxy: %w", err)
	}
	s := &Server{gate: gate, password: rand.Text(), address: l.Addr().(*net.TCPAddr)}
	s.running, s.stop = context.WithCancel(context.Background())
	silent := log.New(io.Discard, "", 0)
	s.plain = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: &http.Transport{
			DialContext:        func(ctx context.Context, _, to string) (net.Conn, error) { return s.dial(ctx, to) },
			DisableKeepAlives:  true, // so that the gate judges each request
			DisableCompression: true,
		},
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) },
	}
	s.front = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		BaseContext:       func(net.Listener) context.Context { return s.running },
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       headerTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          silent,
	}
	go func() { _ = s.front.Serve(&limited{l, make(chan struct{}, maxClients), s.running.Done()}) }() // until Close
	return s, nil
}

// Port is the port that the sandbox must be able to reach.
func (s *Server) Port() uint16 { return uint16(s.address.Port) }

// Environment is the NAME=VALUE entries that send programs here.
func (s *Server) Environment() []string {
	url := "http://" + user + ":" + s.password + "@" + s.address.String()
	entries := []string{"NO_PROXY=", "no_proxy=", "NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		entries = append(entries, name+"="+url, strings.ToLower(name)+"="+url)
	}
	return entries
}

// Close ends every connection.
func (s *Server) Close() {
	s.stop()
	_ = s.front.Close() // it fails only if the listener is closed already
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case !s.admits(r):
		w.Header().Set("Proxy-Authenticate", `Basic realm="gosandbox"`)
		http.Error(w, "gosandbox: this proxy needs the password in HTTP_PROXY", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		s.tunnel(w, r)
	case r.URL.Scheme == "http" && r.URL.Host != "":
		s.plain.ServeHTTP(w, r)
	default:
		http.Error(w, "gosandbox: ask for a whole http:// address, or use CONNECT", http.StatusBadRequest)
	}
}

func (s *Server) admits(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	want := base64.StdEncoding.EncodeToString([]byte(user + ":" + s.password))
	return strings.EqualFold(scheme, "Basic") && subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if r, ok := errors.AsType[*refusal](err); ok {
		status = r.status
	}
	http.Error(w, "gosandbox: "+err.Error(), status)
}

func (s *Server) tunnel(w http.ResponseWriter, r *http.Request) {
	// The request's own context would end if the client only shut down its writing.
	far, err := s.dial(s.running, r.Host)
	if err != nil {
		w.Header().Set("Connection", "close") // what follows was meant for the tunnel
		fail(w, err)
		return
	}
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = far.Close()
		return
	}
	hangUp := func() { _, _ = near.Close(), far.Close() }
	defer hangUp()
	defer context.AfterFunc(s.running, hangUp)()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	// One direction's end is passed on, and the other goes on.
	relay := func(to net.Conn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil || to.(interface{ CloseWrite() error }).CloseWrite() != nil {
			hangUp()
		}
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		relay(far, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), near))
	}()
	relay(near, far)
	<-sent
}
