package group

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// WatchParent returns a function that waits until our parent process has ended.
// The parent-death signal would come when the parent's thread does.
func WatchParent() (wait func(), err error) {
	parent := unix.Getppid()
	if parent == 0 {
		return nil, errors.New("cannot watch the parent: it is in another pid namespace")
	}
	pidfd, err := unix.PidfdOpen(parent, 0)
	if unix.Getppid() != parent {
		return nil, errors.New("the parent has ended already")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot watch the parent: %w", err)
	}
	return func() {
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1); err != unix.EINTR {
				return
			}
		}
	}, nil
}
