package group

import (
	"errors"

	"golang.org/x/sys/unix"
)

// ErrEnded is the error for starting something in a call that is over.
var ErrEnded = errors.New("the call has ended")

// Child is a process that we started.
type Child struct {
	Pid int

	stopped func(unix.Signal)
	status  unix.WaitStatus
	done    chan struct{}
}

// Ended reports whether the child has ended.
func (c *Child) Ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// signal signals a child that has not been reaped, and its process group.
func (c *Child) signal(sig unix.Signal) {
	_ = unix.Kill(-c.Pid, sig)
	if group, err := unix.Getpgid(c.Pid); err == nil && group != c.Pid {
		_ = unix.Kill(c.Pid, sig)
	}
}
