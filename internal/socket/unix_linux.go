package socket

import (
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/filter"
)

// peer is what a UNIX address names, as the caller sees it.
type peer struct {
	key
	name string  // a canonical path, or an abstract name after @
	dial address // leads to this very file, for as long as file is open
	file beneath.File
}

func findPeer(c beneath.Caller, a address) (*peer, error) {
	name, abstract := a.unixName()
	switch {
	case name == "" || len(a) > unix.SizeofSockaddrUnix:
		return nil, unix.EINVAL
	case abstract:
		return &peer{key{name: name}, name, a, beneath.File{FD: -1}}, nil
	}
	file, err := c.Resolve(unix.AT_FDCWD, name, true)
	if err != nil {
		return nil, err
	}
	place, err := c.Locate(file)
	if err == nil {
		err = c.Check()
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &peer{key{file: beneath.IDOf(&place.Stat)}, place.Path, pathAddress(file.Link()), file}, nil
}

// keyFor is where a socket of that type finds the peer. Each type has abstract
// names of its own, so a stranger's stream may share one with the command's
// seqpacket socket.
func (p *peer) keyFor(kind int) key {
	k := p.key
	k.kind = kind
	return k
}

// grantsAbstract reports whether only we can make this connection: Landlock has
// no rule for an abstract name.
func (r *Rules) grantsAbstract(a address) bool {
	name, abstract := a.unixName()
	return abstract && !r.every(func(level *Rules) bool { return !level.GrantsSocket(name) })
}

// mayReach judges a socket that owner bound, or, if that is nil, an outsider.
func (r *Rules) mayReach(name string, owner *Rules) bool {
	return r.every(func(level *Rules) bool { return level.unixWaived || level.contains(owner) || level.GrantsSocket(name) })
}

func (r *Rules) connectUnix(c beneath.Caller, s *sock, to address) filter.Reply {
	if to.family() == unix.AF_UNSPEC {
		return filter.Fail(to.call(unix.SYS_CONNECT, s.fd))
	}
	p, err := findPeer(c, to)
	if err != nil {
		return filter.Fail(err)
	}
	kind := s.option(unix.SO_TYPE)
	attempt := func(s *sock) error {
		var owner *Rules
		for _, l := range r.listeners.at(p.keyFor(kind)) {
			if l.alive() {
				owner = l.owner
			}
		}
		if !r.mayReach(p.name, owner) {
			return p.refusal(kind)
		}
		_, err := s.connectOnce(p.dial)
		if err == nil && kind != unix.SOCK_DGRAM {
			r.vault.release(s)
		}
		return err
	}
	answer := func(_ *sock, err error) filter.Reply {
		p.file.Close()
		if err == unix.EACCES || err == unix.EPERM {
			return filter.Deny(err.(unix.Errno), p.name)
		}
		return filter.Fail(err)
	}
	if err := attempt(s); err != unix.EAGAIN || !s.blocks() {
		return answer(s, err)
	}
	// The backlog is full, and no event says when that ends.
	return s.await(c.Call, blocked{timeout: unix.SO_SNDTIMEO, try: attempt, busy: unix.EAGAIN, answer: answer})
}

// refusal is the error that Landlock gives. A socket on which nobody listens is
// just that, so that a server can replace the one that an earlier run left.
func (p *peer) refusal(kind int) unix.Errno {
	switch {
	case kind != unix.SOCK_DGRAM && p.dial.knock(kind) == unix.ECONNREFUSED:
		return unix.ECONNREFUSED
	case p.file.FD < 0:
		return unix.EPERM
	}
	return unix.EACCES
}

// knock tells whether anybody listens, without their noticing. For a socket that
// is connected already, connect gives EISCONN only after it has found a listener.
func (a address) knock(kind int) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _, _ = unix.Close(pair[0]), unix.Close(pair[1]) }()
	return a.call(unix.SYS_CONNECT, pair[0])
}

// Answers reports whether a socket of any kind is behind a path or an @name.
func Answers(name string) bool {
	if name[0] == '@' {
		name = "\x00" + name[1:]
	}
	return slices.ContainsFunc([]int{unix.SOCK_STREAM, unix.SOCK_SEQPACKET, unix.SOCK_DGRAM}, func(kind int) bool {
		err := pathAddress(name).knock(kind)
		return err != unix.ECONNREFUSED && err != unix.EPROTOTYPE
	})
}

// landlockKnowsOwner reports whether we need no record of a UNIX listener. A
// nested run may yet be granted an abstract one, which only we can connect to.
func (r *Rules) landlockKnowsOwner(s *sock) bool {
	_, abstract := localAddress(s.fd).unixName()
	return !abstract && r.kernelJudges() && r.host.CanTake
}

// listenUnix listens, and records where. The socket's name may by now lead to a
// stranger's file: it is the command's only if our listen is what wakes it.
func (r *Rules) listenUnix(c beneath.Caller, s *sock) error {
	if r.landlockKnowsOwner(s) {
		return unix.Listen(s.fd, c.Int(1))
	}
	p, err := findPeer(c, localAddress(s.fd))
	if err != nil {
		return unix.Listen(s.fd, c.Int(1))
	}
	kind := s.option(unix.SO_TYPE)
	asleep := s.option(unix.SO_ACCEPTCONN) == 0 && p.dial.knock(kind) == unix.ECONNREFUSED
	if err = unix.Listen(s.fd, c.Int(1)); err == nil && asleep {
		if woken := p.dial.knock(kind); woken == unix.EISCONN || woken == unix.EAGAIN {
			return r.listeners.add(p.keyFor(kind), s, &listener{owner: r, pin: p.file.FD})
		}
	}
	p.file.Close()
	return err
}
