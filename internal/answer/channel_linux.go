package answer

import (
	"math/rand/v2"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// A filter chain holds one listener, so a launcher inside a run has the outer
// supervisor apply its rules. It asks over a channel that is tied to its own
// domain. Whatever it says there can only narrow that, or end what it started.

// maxNested bounds the channels, and the domains that outlive theirs.
const maxNested = 1024

// maxHeld bounds the bytes of their policies, since no --memory covers us.
const maxHeld = 32 << 20

type operation uint8

const (
	describe operation = iota // the policy of the asker's domain
	enter                     // make the channel's domain, and issue its ticket
	list                      // its processes
	signal                    // them
	measure                   // send the files behind their shared memory
	end                       // them, and answer once they are gone
	detach                    // let them outlive the channel
)

type request struct {
	Op     operation
	Policy *Policy
	Within uint64 // the ticket of a domain to enter inside, if not the asker's own
	Signal unix.Signal
}

type response struct {
	Refused bool
	Policy  *Policy
	Ticket  uint64
	Pids    []int
	More    bool // descriptors follow in another response
}

// channel is the supervisor's end.
type channel struct {
	wire.Conn[response, request]
	asker, inner *Domain
	ticket       uint64
	detached     bool
	charged      int64 // for the request being served
	files        []int // still to be sent
}

func (d *Domain) openChannel() filter.Reply {
	if d.channels.Load() >= maxNested {
		return filter.Fail(unix.EAGAIN)
	}
	pair, err := wire.Pair()
	if err != nil {
		return filter.Fail(err)
	}
	d.channels.Add(1)
	ch := &channel{asker: d}
	ch.FD, ch.Admit = pair[0], ch.charge
	go ch.serve()
	return filter.Give(pair[1], true)
}

// charge reports whether we can hold size more bytes until the response is sent.
// There is always room for a request that has no policy.
func (ch *channel) charge(size int) bool {
	const small = 64
	ch.charged += int64(size)
	return ch.asker.held.Add(int64(size)) <= maxHeld || size <= small
}

func (ch *channel) serve() {
	s := ch.asker.supervisor
	for open := true; open; {
		r, err := ch.Receive()
		open = err == nil && ch.respond(ch.handle(r)) == nil
		s.held.Add(-ch.charged)
		ch.charged = 0
	}
	ch.Close()
	switch {
	case ch.inner == nil:
		s.channels.Add(-1)
	case ch.detached && len(ch.inner.Scope.Groups()) > 0:
		s.mu.Lock()
		s.detached = append(s.detached, ch.ticket)
		s.mu.Unlock()
	default: // which is also how a nested run ends when its launcher is killed
		s.retire(ch.ticket)
	}
}

// respond sends r, as often as it takes to carry the channel's files.
func (ch *channel) respond(r *response) error {
	files := ch.files
	defer wire.CloseAll(files)
	for ch.files = nil; ; files = files[wire.MaxFDs:] {
		r.More = len(files) > wire.MaxFDs
		if err := ch.Send(r, files[:min(len(files), wire.MaxFDs)]...); err != nil || !r.More {
			return err
		}
	}
}

func (ch *channel) handle(r *request) *response {
	switch {
	case r.Op == describe && ch.charge(int(ch.asker.size)):
		p := ch.asker.policy
		return &response{Policy: &Policy{Spec: disclosed(*p.Spec), Tmp: p.Tmp, Home: p.Home, Mounts: p.Mounts}}
	case r.Op == enter && ch.inner == nil && r.Policy != nil && wellFormed(r.Policy.Spec):
		return ch.enter(r)
	case ch.inner == nil, r.Op == describe:
		return &response{Refused: true}
	case r.Op == list:
		return &response{Pids: ch.inner.Scope.Pids()}
	case r.Op == signal:
		ch.inner.Scope.Signal(r.Signal)
	case r.Op == measure:
		ch.measure()
	case r.Op == end:
		ch.inner.Scope.End()
	case r.Op == detach:
		ch.detached = true
	}
	return &response{}
}

// measure copies the files to be sent. One that we have no descriptor left for
// would escape the launcher's limit, so its domain is killed.
func (ch *channel) measure() {
	complete := true
	ch.inner.eachShared(func(fd int) {
		if copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			ch.files = append(ch.files, copied)
		} else {
			complete = false
		}
	})
	if !complete {
		ch.inner.Scope.Kill()
	}
}

// disclosed is what the other side has a use for: s without its command, and
// without the values that were taken out of its environment.
func disclosed(s spec.Spec) *spec.Spec {
	var kept []spec.EnvVar
	settled := map[string]bool{}
	for _, v := range slices.Backward(s.Env.Vars) {
		if v.Op == spec.EnvExpand { // the asker has the result, and not what went into it
			v = spec.EnvVar{Op: spec.EnvPass, Name: v.Name}
		}
		if !settled[v.Name] {
			kept, settled[v.Name] = append(kept, v), true
		}
	}
	slices.Reverse(kept)
	s.Env.Vars, s.Command, s.Program = kept, nil, spec.Program{}
	return &s
}

// wellFormed checks what our code takes for granted in a spec that we resolved.
func wellFormed(s *spec.Spec) bool { return s != nil && !slices.Contains(s.Network.Unix, "") }

func (ch *channel) enter(r *request) *response {
	parent := ch.asker
	if r.Within != 0 {
		if parent = parent.redeem(r.Within); parent == nil {
			return &response{Refused: true}
		}
	}
	parent.retireEmpty()
	ch.inner, ch.ticket = parent.Nest(*r.Policy), rand.Uint64()|1
	ch.inner.size, ch.charged = ch.charged, 0
	parent.mu.Lock()
	defer parent.mu.Unlock()
	if parent.byTicket == nil {
		parent.byTicket = map[uint64]*Domain{}
	}
	parent.byTicket[ch.ticket] = ch.inner
	return &response{Ticket: ch.ticket}
}

// redeem is a ticket's domain, if that is nested in d.
func (d *Domain) redeem(ticket uint64) *Domain {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if inner := d.byTicket[ticket]; inner != nil && inner != d && d.Scope.Contains(inner.Scope) {
		return inner
	}
	return nil
}

// retire ends a domain's processes, and only then drops its rules.
func (s *supervisor) retire(ticket uint64) {
	s.mu.Lock()
	inner := s.byTicket[ticket]
	delete(s.byTicket, ticket)
	s.mu.Unlock()
	inner.Scope.End()
	inner.Close()
	s.held.Add(-inner.size)
	s.channels.Add(-1)
}

func (s *supervisor) retireEmpty() {
	var empty []uint64
	s.mu.Lock()
	s.detached = slices.DeleteFunc(s.detached, func(ticket uint64) bool {
		gone := len(s.byTicket[ticket].Scope.Groups()) == 0
		if gone {
			empty = append(empty, ticket)
		}
		return gone
	})
	s.mu.Unlock()
	for _, ticket := range empty {
		s.retire(ticket)
	}
}
