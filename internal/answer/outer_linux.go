package answer

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/wire"
)

// Outer is a nested launcher's channel to the supervisor of the run that it is in.
type Outer struct {
	// Ticket is what a child shows to enter the domain that Enter made.
	Ticket uint64

	mu   sync.Mutex
	conn wire.Conn[request, response]
	// files is what SharedMemory last returned.
	files []int
}

// DialOuter opens a channel, and returns nil if we are not inside a run.
func DialOuter() (*Outer, error) {
	for {
		switch fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, filter.ControlOp, 0, 0); errno {
		case 0:
			return &Outer{conn: wire.Conn[request, response]{FD: int(fd)}}, nil
		case unix.EINTR:
		case unix.EAGAIN, unix.EMFILE, unix.ENFILE:
			return nil, fmt.Errorf("cannot reach the outer supervisor, which takes %d nested runs at once: %w", maxNested, errno)
		default:
			return nil, nil
		}
	}
}

func (o *Outer) ask(r *request) (*response, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := o.conn.Send(r)
	var reply *response
	if err == nil {
		reply, err = o.conn.Receive()
	}
	if err == nil && reply.Refused {
		err = errors.New("refused")
	}
	if err != nil {
		return &response{}, fmt.Errorf("the outer supervisor, which must be the same version of gosandbox and holds %d MiB of policies, failed: %w", maxHeld>>20, err)
	}
	return reply, nil
}

// Describe returns the policy that we are under.
func (o *Outer) Describe() (*Policy, error) {
	reply, err := o.ask(&request{Op: describe})
	return reply.Policy, err
}

// Enter has a domain made for p, inside that of the ticket within if that is not
// zero. Its processes are killed when the channel closes.
func (o *Outer) Enter(p Policy, within uint64) error {
	p.Spec = disclosed(*p.Spec)
	reply, err := o.ask(&request{Op: enter, Policy: &p, Within: within})
	o.Ticket = reply.Ticket
	return err
}

// Pids lists the domain's processes.
func (o *Outer) Pids() []int {
	reply, _ := o.ask(&request{Op: list})
	return reply.Pids
}

// SharedMemory lists the files behind their private shared memory. They stay
// open until it is called again.
func (o *Outer) SharedMemory() []int {
	o.mu.Lock()
	defer o.mu.Unlock()
	wire.CloseAll(o.files)
	o.files = nil
	for more := o.conn.Send(&request{Op: measure}) == nil; more; {
		reply, fds, err := o.conn.ReceiveFDs()
		o.files, more = append(o.files, fds...), err == nil && reply.More
	}
	return o.files
}

// Signal signals them. If the supervisor is gone, so are they, and we.
func (o *Outer) Signal(sig unix.Signal) { _, _ = o.ask(&request{Op: signal, Signal: sig}) }

// End kills them, and returns once they have been reaped.
func (o *Outer) End() { _, _ = o.ask(&request{Op: end}) }

// Detach lets them live on until the outer run ends.
func (o *Outer) Detach() { _, _ = o.ask(&request{Op: detach}) }

// Close closes the channel.
func (o *Outer) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.conn.Close()
	wire.CloseAll(o.files)
	o.conn.FD, o.files = -1, nil
}
