package launch

import (
	"errors"
	"slices"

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
	Group   int // the member has started, in this group
	Stopped unix.Signal
	Result  *Result
	Problem *spec.Problem
}

// member is the holder's side of one join.
type member struct {
	*call
	conn wire.Conn[holdMessage, joinMessage]
}

// admit serves one joiner, and stays for as long as its member has processes.
func (h *holder) admit(fd int) {
	m := &member{call: &call{holder: h.call, joined: true, tmp: h.tmp, home: h.home}}
	m.conn.FD = fd
	defer m.conn.Close()
	request, fds, err := m.conn.ReceiveFDs()
	if err != nil {
		m.refuse(err)
		return
	}
	h.mu.Lock()
	closed := h.closed
	if !closed {
		h.members.Add(1)
	}
	h.mu.Unlock()
	if closed || len(fds) != len(request.FDs) {
		wire.CloseAll(fds)
		m.refuse(group.ErrEnded)
		return
	}
	if err := m.run(request, fds); err != nil {
		m.refuse(err)
	}
	h.members.Done()
	if m.tree != nil {
		m.tree.Release()
	}
}

func (m *member) refuse(err error) {
	p, ok := errors.AsType[*spec.Problem](err)
	if !ok {
		p = &spec.Problem{Cause: err.Error()}
	}
	_ = m.conn.Send(&holdMessage{Problem: p})
}

// run takes over fds.
func (m *member) run(request *joinMessage, fds []int) (err error) {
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
	var child *group.Child
	if err = m.holder.open(m.call); err == nil {
		child, err = m.start(command{passed(m.Spec, ours), request.Inherit}, func(sig unix.Signal) {
			_ = m.conn.Send(&holdMessage{Stopped: sig})
		})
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

// attend passes on the joiner's signals until the member's first process ends.
func (m *member) attend(child *group.Child) Result {
	id, signal := m.tree.Member(child.Pid)
	_ = m.conn.Send(&holdMessage{Group: id})
	listening := make(chan struct{})
	go func() {
		defer close(listening)
		for {
			message, err := m.conn.Receive()
			switch {
			case child.Ended():
				return
			case err != nil: // the joiner was killed
				m.end(&ending{status: killedBy(unix.SIGKILL)})
				return
			}
			signal(message.Signal)
		}
	}()
	status := m.reaper.Wait(child)
	_ = unix.Shutdown(m.conn.FD, unix.SHUT_RD)
	<-listening
	m.ending.CompareAndSwap(nil, m.holder.ending.Load())
	m.stop()
	return m.close(status)
}
