package group

import "golang.org/x/sys/unix"

// terminal is our controlling terminal, opened on first use.
type terminal struct {
	fd     int
	opened bool
}

func (t *terminal) open() int {
	if !t.opened {
		t.opened = true
		t.fd, _ = unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	}
	return t.fd
}

// foreground is the group that has the terminal, and zero if we have none.
func (t *terminal) foreground() int { return foregroundOf(t.open()) }

func foregroundOf(fd int) int {
	group, _ := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return int(int32(group))
}

func (t *terminal) give(group int) (ok bool) {
	// From the background this would raise SIGTTOU.
	ignoring(unix.SIGTTOU, func() { ok = unix.IoctlSetPointerInt(t.open(), unix.TIOCSPGRP, group) == nil })
	return ok
}

// standardStreamsShow reports whether all three are a terminal that group has.
func standardStreamsShow(group int) bool {
	return foregroundOf(0) == group && foregroundOf(1) == group && foregroundOf(2) == group
}
