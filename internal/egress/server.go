package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const (
	maxClientsPerUID = 4096 // connections and adopted runs
	acceptPause      = 10 * time.Millisecond
)

// Server is the shared broker. Set its fields, then call SetRules, Listen and
// Serve. Until it has rules it admits nothing.
type Server struct {
	// UIDs are the users admitted beside the server's own.
	UIDs []int
	// Log, if set, gets a JSON line for each decision.
	Log io.Writer
	// Adopt, if set, supervises a run that was handed over, and returns when
	// that has ended. It has its own goroutine and must close listenerFD.
	Adopt func(listenerFD int, policy []byte, g Gate)

	host     *host
	policy   atomic.Pointer[policy]
	log      decisionLog
	socket   *brokerSocket
	lifetime context.Context
	stop     context.CancelFunc

	mu      sync.Mutex
	clients map[int]int // by uid
}

// SetRules replaces the Allow and Block rules, for existing clients too.
// Connections that were already made stay open.
func (s *Server) SetRules(n spec.Network) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime == nil || s.lifetime.Err() == nil {
		s.policy.Store(newPolicy(spec.Network{Allow: n.Allow, Block: n.Block}).indexed())
	}
}

// Listen creates the socket. It replaces one that nobody listens on.
func (s *Server) Listen(path string) error {
	mode := os.FileMode(0o600)
	if len(s.UIDs) > 0 {
		mode = 0o666 // a mode cannot list users; each peer's uid is checked
	}
	socket, err := listenAt(path, mode)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.host == nil {
		s.host = systemHost()
	}
	s.policy.CompareAndSwap(nil, newPolicy(spec.Network{}))
	s.socket, s.clients, s.log.out = socket, map[int]int{}, s.Log
	s.lifetime, s.stop = context.WithCancel(context.Background())
	return nil
}

// Serve answers clients until Close, and then returns nil.
func (s *Server) Serve() error {
	for {
		conn, err := s.socket.listener.AcceptUnix()
		switch {
		case err == nil:
			go s.serve(conn)
		case errors.Is(err, net.ErrClosed):
			return nil
		case isShortage(err):
			time.Sleep(acceptPause)
		default:
			return err
		}
	}
}

func isShortage(err error) bool {
	var errno unix.Errno
	return errors.As(err, &errno) && slices.Contains([]unix.Errno{unix.EMFILE, unix.ENFILE, unix.ENOBUFS, unix.ENOMEM}, errno)
}

// Close removes the socket and drops every client. Adopted runs are admitted
// nowhere from then on. It also reports the first failure to write the log.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime == nil || s.lifetime.Err() != nil {
		return nil
	}
	s.stop()
	s.policy.Store(newPolicy(spec.Network{}))
	return errors.Join(s.socket.close(), s.log.close())
}

func (s *Server) serve(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithCancel(s.lifetime)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	raw, err := conn.SyscallConn()
	// Unread replies hold descriptors that count against us, so keep them few.
	if err != nil || conn.SetWriteBuffer(1024) != nil {
		return
	}
	c := &session{server: s, link: link{conn: raw}}
	if c.peer, err = c.link.peer(); err != nil {
		return
	}
	if err := s.enter(c.peer.uid); err != nil {
		s.log.write(c.peer, verdict{}.entry(actionAttach, ""))
		_ = c.reply(noFD, err)
		return
	}
	defer s.leave(c.peer.uid)
	c.gate = &gate{parent: s.host, policy: &s.policy, hosts: s.host.hosts, log: func(e entry) { s.log.write(c.peer, e) }}
	c.run(ctx)
}

// enter counts one more client of a user who is admitted and has room.
func (s *Server) enter(uid int) error {
	if uid != os.Geteuid() && !slices.Contains(s.UIDs, uid) {
		return unix.EACCES
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[uid] == maxClientsPerUID {
		return unix.EUSERS
	}
	s.clients[uid]++
	return nil
}

func (s *Server) leave(uid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[uid]--
}
