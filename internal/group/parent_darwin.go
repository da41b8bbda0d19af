package group

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// WatchParent returns a function that waits until our parent process has ended.
func WatchParent() (wait func(), err error) {
	parent := unix.Getppid()
	events := []unix.Kevent_t{{Ident: uint64(parent), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	queue, err := unix.Kqueue() // no child inherits one
	if err == nil {
		_, err = unix.Kevent(queue, events, nil, nil)
	}
	if unix.Getppid() != parent {
		return nil, errors.New("the parent has ended already")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot watch the parent: %w", err)
	}
	return func() {
		for {
			if _, err := unix.Kevent(queue, nil, events, nil); err != unix.EINTR {
				return
			}
		}
	}, nil
}
