package launch

import (
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gosandbox/internal/group"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// joinMessage is what a joiner says: first its request, then signals.
type joinMessage struct {
	Args    []string
	Caller  spec.Caller
	FDs     []int // its numbers for the descriptors that come along
	Inherit inheritance

	Signal unix.Signal
}

// holdMessage is what the holder says to a joiner. One field is set.
type holdMessage struct {
	Say     string
	DryRun  *spec.Spec
	Started *memberStart
	Stopped *memberStop
	Result  *Result
	Problem *spec.Problem
}

type memberStart struct {
	Group         int
	DieWithParent bool
}

type memberStop struct {
	Signal unix.Signal
	// Resumes is how many of the joiner's SIGCONTs came before. A holder that was
	// itself stopped reports a stop that the joiner has already called off.
	Resumes int64
}

// member is the holder's side of one join.
type member struct {
	*call
	conn    wire.Conn[holdMessage, joinMessage]
	stops   chan *memberStop // the latest, if it has not been sent
	resumes atomic.Int64
	// byTerminal is set by a stop that may have hit all of the shared group.
	byTerminal atomic.Bool
}

// admit serves one joiner, and stays for as long as its member has processes.
func (h *holder) admit(fd int) {
	m := &member{call: &call{holder: h.call, joined: true, tmp: h.tmp, home: h.home}, stops: make(chan *memberStop, 1)}
	m.conn.FD = fd
	defer m.conn.Close()
	request, fds, err := m.conn.ReceiveFDs()
	if err != nil {
		m.refuse(err)
		return
	}
	if len(fds) != len(request.FDs) { // the kernel drops those that do not fit
		wire.CloseAll(fds)
		m.refuse(&spec.Problem{Cause: "cannot join the call: its holder has too many open files", Remedy: "raise ulimit -n for call-hold"})
		return
	}
	h.mu.Lock()
	closed := h.closed
	if !closed {
		h.members.Add(1)
	}
	h.mu.Unlock()
	if closed {
		wire.CloseAll(fds)
		m.refuse(group.ErrEnded)
		return
	}
	if err := m.run(request, fds, h.fds); err != nil {
		m.refuse(err)
	}
	h.members.Done()
	if m.tree != nil {
		m.tree.Release()
	}
}

// turnAway refuses a joiner without taking its request.
func turnAway(fd int, err error) {
	m := new(member)
	m.conn.FD = fd
	m.refuse(err)
	m.conn.Close()
}

func (m *member) refuse(err error) {
	p, ok := errors.AsType[*spec.Problem](err)
	if !ok {
		p = &spec.Problem{Cause: err.Error()}
	}
	_ = m.conn.Send(&holdMessage{Problem: p})
}

// run takes over the joiner's fds. common is what the call passes to all.
func (m *member) run(request *joinMessage, fds []int, common []spec.PassFD) (err error) {
	defer func() { wire.CloseAll(fds) }()
	m.Caller = request.Caller
	m.Say = func(line string) { _ = m.conn.Send(&holdMessage{Say: line}) }
	if m.Spec, err = m.holder.Spec.Narrow(request.Args, request.Caller); err != nil {
		return err
	}
	if m.Spec.DryRun != spec.NoDryRun {
		return m.conn.Send(&holdMessage{DryRun: m.Spec})
	}
	ours := func(theirs int) int {
		if i := slices.Index(request.FDs, theirs); i >= 0 {
			return fds[i]
		}
		return -1
	}
	m.Spec.StatusFD = ours(m.Spec.StatusFD)
	given := passed(m.Spec, ours)
	for _, fd := range common {
		same := func(other spec.PassFD) bool { return other.To == fd.To }
		if !slices.ContainsFunc(m.Spec.PassFDs, same) {
			given = append(slices.DeleteFunc(given, same), fd)
		}
	}
	var child *group.Child
	if err = m.holder.open(m.call); err == nil {
		child, err = m.start(command{fds: given, inherit: request.Inherit}, m.stopped)
	}
	if err != nil {
		_, err = m.abandon(err)
		return err
	}
	fds = slices.DeleteFunc(fds, func(fd int) bool { return fd != m.Spec.StatusFD && unix.Close(fd) == nil })
	m.watch()
	result := m.attend(child)
	return m.conn.Send(&holdMessage{Result: &result})
}

// stopped runs in the reaper, which must not wait for any one joiner.
func (m *member) stopped(sig unix.Signal) {
	m.byTerminal.Store(sig != unix.SIGSTOP)
	select {
	case <-m.stops:
	default:
	}
	select {
	case m.stops <- &memberStop{sig, m.resumes.Load()}:
	default:
	}
}

// attend passes on the joiner's signals until the member's first process ends.
func (m *member) attend(child *group.Child) Result {
	id, signal := m.tree.Member(child.Pid)
	_ = m.conn.Send(&holdMessage{Started: &memberStart{id, m.Spec.DieWithParent}})
	listening, reporting := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(listening)
		m.listen(child, signal)
	}()
	go func() {
		defer close(reporting)
		for {
			select {
			case stop := <-m.stops:
				_ = m.conn.Send(&holdMessage{Stopped: stop})
			case <-listening:
				return
			}
		}
	}()
	status := m.reaper.Wait(child)
	m.stop()
	_ = unix.Shutdown(m.conn.FD, unix.SHUT_RD)
	<-reporting
	m.ending.CompareAndSwap(nil, m.holder.ending.Load())
	return m.close(status)
}

func (m *member) listen(child *group.Child, signal func(unix.Signal)) {
	for suspended := false; ; {
		message, err := m.conn.Receive()
		if err != nil {
			if m.hurried.Store(true); !child.Ended() { // the joiner was killed
				m.forsake()
			}
			return
		}
		// A call's timeout has sent the member its TERM, and the driver's is an echo.
		echo := message.Signal == unix.SIGTERM && m.holder.timedOut()
		if message.Signal == unix.SIGCONT {
			m.resumes.Add(1) // first, or a stop that follows at once would look stale
		}
		switch m.heed(message.Signal); {
		case message.Signal == unix.SIGCONT && m.byTerminal.Swap(false) && !suspended:
			m.holder.tree.Signal(unix.SIGCONT) // some have no joiner to continue them
		case !child.Ended() && !echo:
			signal(message.Signal)
		}
		switch message.Signal {
		case unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU:
			suspended = true
		case unix.SIGCONT:
			suspended = false
		}
	}
}
