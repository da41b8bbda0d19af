// Package answer decides what happens to each class of system call, finds whose
// rules apply to a trapped one, and hands it to the mechanism that answers it.
package answer

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/confine"
	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/group"
	"gosandbox/internal/probe"
	"gosandbox/internal/process"
	"gosandbox/internal/scratch"
	"gosandbox/internal/socket"
	"gosandbox/internal/spec"
)

// Policy is the rules of a run, a call or a member.
type Policy struct {
	Spec      *spec.Spec
	Tmp, Home string // its private directories
	Mounts    []spec.Grant
	// Writable is what its Landlock rules let it write. A holder has no rules of
	// its own: each member's lie within its spec.
	Writable []beneath.Grant
	Holder   bool
}

// Observer watches a run without changing any answer.
type Observer interface {
	// Saw comes before the reply is sent, so the call can still be read.
	Saw(c beneath.Caller, reply filter.Reply)
	// Looked tells of a name that was looked up.
	Looked(name string, allowed bool)
}

// Domain is a policy and the processes under it. A call must pass the policy
// of its caller's domain, and of each that this is nested in.
type Domain struct {
	Scope *group.Scope

	*supervisor
	parent  *Domain
	policy  Policy
	area    beneath.Area
	sockets *socket.Rules
	scratch scratch.Private
	size    int64        // of its policy, if a nested launcher sent that
	nested  atomic.Int32 // domains directly inside
}

// supervisor is what all domains share.
type supervisor struct {
	host *probe.Host
	call *group.Call
	dirs *scratch.Dirs

	mu       sync.RWMutex
	byScope  map[*group.Scope]*Domain
	byTicket map[uint64]*Domain
	detached []uint64 // tickets whose launchers have left
	channels atomic.Int32
	held     atomic.Int64 // bytes, for nested launchers
}

// NewDomain makes the outermost domain.
func NewDomain(h *probe.Host, call *group.Call, dirs *scratch.Dirs, p Policy) (*Domain, error) {
	gate, err := egress.Dial(p.Spec.Network)
	if err != nil {
		return nil, err
	}
	s := &supervisor{host: h, call: call, dirs: dirs, byScope: map[*group.Scope]*Domain{}}
	return s.add(nil, call.Root, socket.New(h, p.Spec, gate, call.Root.Pids), p), nil
}

// Nest makes a domain that allows what both d and p do.
func (d *Domain) Nest(p Policy) *Domain {
	d.nested.Add(1)
	return d.add(d, d.Scope.Nest(), d.sockets.Nest(p.Spec), p)
}

func (s *supervisor) add(parent *Domain, scope *group.Scope, sockets *socket.Rules, p Policy) *Domain {
	d := &Domain{Scope: scope, supervisor: s, parent: parent, policy: p, sockets: sockets}
	scope.Survives = d.holder(spec.GuaranteeTeardown) == nil
	d.area.Mounts, d.scratch.Dirs = p.Mounts, s.dirs
	d.SetWritable(p.Writable)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byScope[scope] = d
	return d
}

// SetWritable completes the policy, which must come before Serve.
func (d *Domain) SetWritable(grants []beneath.Grant) {
	d.policy.Writable, d.area.Writable = grants, grants
	d.scratch.HostShm = (d.policy.Holder || writesHostShm(d.policy)) && (d.parent == nil || d.parent.scratch.HostShm)
}

// writesHostShm reports whether the user asked for the real /dev/shm.
func writesHostShm(p Policy) bool {
	for _, g := range p.Writable {
		if g.Access == spec.Write && spec.Within("/dev/shm", g.Path) {
			return true
		}
	}
	for _, m := range p.Mounts {
		if m.Access == spec.Tmpfs && m.Path == "/dev/shm" {
			return true
		}
	}
	return false
}

// Finish delivers the datagrams that the outermost domain's processes sent last.
func (d *Domain) Finish() {
	if d.parent == nil {
		d.sockets.Close()
	}
}

// HasNested reports whether there is a domain inside d.
func (d *Domain) HasNested() bool { return d.nested.Load() > 0 }

// Close drops a nested domain whose processes are gone.
func (d *Domain) Close() {
	d.mu.Lock()
	delete(d.byScope, d.Scope)
	d.mu.Unlock()
	d.Scope.Forget()
	d.scratch.Close()
	d.parent.nested.Add(-1)
}

// SharedMemory lists the files behind the private shared memory of d and of the
// domains in it. One may have been closed by the time it is used.
func (d *Domain) SharedMemory() (fds []int) {
	d.eachShared(func(fd int) { fds = append(fds, fd) })
	return fds
}

func (d *Domain) eachShared(f func(fd int)) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for scope, inner := range d.byScope {
		if d.Scope.Contains(scope) {
			inner.scratch.Memory.Each(f)
		}
	}
}

// Serve answers the calls of a command that was started in d under actions, and
// of all its descendants, until they are gone. watcher may be nil.
func (d *Domain) Serve(started confine.Started, actions *filter.Actions, watcher Observer) {
	if watcher != nil {
		d.sockets.SeenName = watcher.Looked
	}
	l := filter.Listener{Direct: d.host.Has(probe.Signals), Prepare: func() error { return confine.LimitThread(d.host) }}
	l.Answer = func(call *filter.Call) filter.Reply {
		c := beneath.Caller{Call: call, Root: started.Root, CanTake: d.host.CanTake}
		reply := filter.Deny(unix.EPERM, "a process of unknown origin")
		if action := actions[c.Class]; action == filter.Allow {
			reply = filter.Continue()
		} else if action != filter.Trap {
			reply = filter.Deny(action.Errno(), string(c.Name))
		} else if owner := d.find(c.Tid); owner != nil {
			reply = owner.answer(c)
		}
		if watcher != nil {
			watcher.Saw(c, reply)
		}
		return reply
	}
	l.Serve(started.Listener)
	_ = unix.Close(started.Root)
}

// find is the domain of a thread under d's filter, or nil if that is unsure. It
// goes by process group, and no process enters a group of another domain's.
func (d *Domain) find(tid int) *Domain {
	if d.nested.Load() == 0 {
		return d
	}
	scope := d.call.ScopeOf(tid)
	if !d.Scope.Contains(scope) {
		return nil
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.byScope[scope]
}

func (d *Domain) answer(c beneath.Caller) filter.Reply {
	switch c.Class {
	case filter.Scratch:
		return d.scratch.Answer(c.Call)
	case filter.Metadata:
		if d.holder(spec.GuaranteeMetadata) == nil {
			return filter.Continue()
		}
		return c.Change(func(p *beneath.Place) spec.Access { return d.access(p, spec.GuaranteeMetadata) })
	case filter.Truncate:
		return c.Change(func(p *beneath.Place) spec.Access { return d.access(p, spec.GuaranteeFiles) })
	case filter.Signal, filter.Async, filter.Process:
		holder := d.holder(spec.GuaranteeProcesses)
		if holder == nil {
			return filter.Continue()
		} else if c.Class == filter.Process {
			return process.Adjust(c.Call, holder.Scope)
		}
		return process.Signal(c.Call, holder.Scope)
	case filter.Group:
		return d.move(c.Call)
	case filter.Trace:
		return process.Trace(c.Call, d.call)
	case filter.Registers:
		return process.SetRegisters(c.Call)
	case filter.Control:
		return d.openChannel()
	}
	return d.sockets.Answer(c)
}

// holder is the innermost domain that has not waived g, if there is one.
func (d *Domain) holder(g spec.Guarantee) *Domain {
	for d != nil && d.policy.Spec.Waived&g != 0 {
		d = d.parent
	}
	return d
}

// access is the least that the domains which hold g allow at a place.
func (d *Domain) access(p *beneath.Place, g spec.Guarantee) spec.Access {
	least := spec.Write
	if p.Stat.Mode&unix.S_IFMT == unix.S_IFCHR && d.scratch.Terminals.Owns(&p.Stat) {
		return least
	}
	for d = d.holder(g); d != nil; d = d.parent.holder(g) {
		if !d.policy.Holder {
			least = min(least, d.area.Access(p))
		}
	}
	return least
}

// move answers setsid and setpgid. With a ticket, in registers that the kernel
// ignores, the caller is a nested launcher's child entering its domain.
func (d *Domain) move(c *filter.Call) filter.Reply {
	if c.Args[2] == filter.ControlOp && c.Args[0]|c.Args[1] == 0 {
		if inner := d.redeem(c.Args[3]); inner != nil {
			return process.Move(c, d.Scope, inner.Scope)
		}
		return filter.Fail(unix.EPERM)
	}
	for level := d; level != nil; level = level.parent {
		if level.policy.Spec.LockGroup {
			return filter.Deny(unix.EPERM, string(c.Name))
		}
	}
	return process.Move(c, d.Scope, d.Scope)
}
