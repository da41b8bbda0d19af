package group

import "golang.org/x/sys/unix"

// HoldExit lets one process hold up another's exit, as PTRACE_O_TRACEEXIT does.
// Not even SIGKILL ends that wait while the tracer lasts, so a ring of tracers
// could never be reaped. The link that would close one has a tracer for its target.
func (c *Call) HoldExit(tracer, tracee int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for pid, d := range c.tracers {
		if !d.alive() {
			d.discard()
			delete(c.tracers, pid)
		}
	}
	if c.tracers[tracee] != nil {
		return unix.EPERM
	}
	if c.tracers[tracer] != nil {
		return nil
	}
	d, err := newDeadMan(1)
	if err != nil || d.aim(tracer) != nil {
		d.discard()
		return unix.EAGAIN
	}
	c.tracers[tracer] = d
	return nil
}
