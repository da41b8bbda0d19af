//go:build darwin || seatbelt

package launch

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/darwin"
	"gosandbox/internal/egress"
	"gosandbox/internal/group"
	"gosandbox/internal/proxy"
	"gosandbox/internal/scratch"
	"gosandbox/internal/spec"
)

type tree = processes

// mechanisms is the part of a call that only this system has.
type mechanisms struct {
	groups *group.Set
	gate   egress.Gate
	proxy  *proxy.Server // if the call has an allow-list
	// vault is a holder's directory for what its members must not touch.
	vault *scratch.Dirs
}

// Nothing is made ahead of the private directories.
func (*mechanisms) begin() error { return nil }
func (*mechanisms) drop()        {}

// No call is ours to answer.
func (*mechanisms) serve()                       {}
func (*mechanisms) endsAtOnce(*group.Child) bool { return false }

// plan refuses what macOS cannot hold, and makes the call's empty tree.
func (c *call) plan() error {
	// Only as spelt was a joiner's path checked against the call.
	if path := darwin.Respell(c.Spec); path != "" && c.holder != nil {
		return &spec.Problem{Cause: spec.Quote(path) + " is spelt otherwise on disk", Remedy: "write it as ls shows it"}
	}
	if err := darwin.Check(c.Spec); err != nil {
		return err
	}
	c.Spec.Limits.MemoryBy = spec.ByWatch
	var within *group.Set
	if c.holder != nil {
		within = c.holder.groups
	}
	c.groups = c.reaper.NewSet(within)
	c.tree = &groupTree{Set: c.groups, call: c}
	return nil
}

// prepare opens the call's way out.
func (c *call) prepare([]spec.PassFD) (err error) {
	if c.holder != nil {
		c.gate = egress.Narrow(c.holder.gate, c.Spec.Network)
	} else if c.gate, err = egress.Dial(c.Spec.Network); err != nil {
		return err
	}
	if darwin.Proxied(c.Spec) {
		c.proxy, err = proxy.Start(c.gate)
	}
	return err
}

// groupTree is a call's process groups, and frees what lasts as long as they do.
type groupTree struct {
	*group.Set
	call  *call
	freed sync.Once
}

func (t *groupTree) Reaped() time.Duration { return t.Usage.CPU() }
func (t *groupTree) Peak() int64           { return t.Usage.Peak() }
func (t *groupTree) SharedMemory() []int   { return nil }

func (t *groupTree) Member(pid int) (int, func(unix.Signal)) { return pid, t.Signal }

func (t *groupTree) End() {
	t.Set.End()
	t.free()
}

func (t *groupTree) Detach() {
	if t.Reap(); t.call.holder == nil {
		t.free()
	}
}

// Release polls, since those who stay behind are no children of ours.
func (t *groupTree) Release() {
	for !t.Reap() {
		time.Sleep(grace)
	}
	t.free()
}

func (t *groupTree) free() {
	t.freed.Do(func() {
		if t.call.proxy != nil {
			t.call.proxy.Close()
		}
		if t.call.vault != nil {
			_ = t.call.vault.Remove() // or a later run's sweep does
		}
	})
}
