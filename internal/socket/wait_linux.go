package socket

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

var errTimedOut = errors.New("the socket's timeout has passed")

// errRestart is ERESTARTSYS. The kernel turns it into EINTR, or makes the call
// again, as the pending signal's handler asks.
const errRestart = unix.Errno(512)

// glance is how often a waiting caller's signals are looked at. Only a fatal
// one reaches it while we have its call.
const glance = 20 * time.Millisecond

// wait waits on a blocking socket's behalf until ready says so, and ends as the
// kernel would on a signal or on the socket's timeout. ready may take a glance.
func (s *sock) wait(c *filter.Call, timeoutOption int, ready func() bool) error {
	var timeout time.Duration
	if value, err := unix.GetsockoptTimeval(s.fd, unix.SOL_SOCKET, timeoutOption); err == nil {
		timeout = time.Duration(value.Nano())
	}
	var pending uint64
	for start := time.Now(); !ready(); {
		if err := c.Check(); err != nil {
			return err
		}
		if timeout > 0 && time.Since(start) >= timeout {
			return errTimedOut
		}
		status := filter.ReadStatus(c.Proc("status"))
		own, _ := status.Field("SigPnd", 16)
		shared, _ := status.Field("ShdPnd", 16)
		blocked, _ := status.Field("SigBlk", 16)
		process, _ := status.Field("Tgid", 10)
		// A signal for the process goes to its first thread if that takes it.
		// One that stays pending was not taken by any other thread either.
		shared &^= blocked
		switch certain := own&^blocked != 0 || shared&pending != 0 && int(process) == c.Tid; {
		case certain && timeout == 0:
			return errRestart
		case certain || shared&pending != 0:
			return unix.EINTR
		}
		pending = shared
	}
	return nil
}

// poll returns those of the events, errors and hang-ups that come within timeout.
func poll(fd int, events int16, timeout time.Duration) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
	_, _ = unix.Poll(fds, int(timeout.Milliseconds()))
	return fds[0].Revents
}

// withoutBlocking runs f with the socket non-blocking, and reports what it was.
func (s *sock) withoutBlocking(f func() error) (blocks bool, err error) {
	flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	if blocks = flags&unix.O_NONBLOCK == 0; blocks {
		_, _ = unix.FcntlInt(uintptr(s.fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer func() { _, _ = unix.FcntlInt(uintptr(s.fd), unix.F_SETFL, flags) }()
	}
	return blocks, f()
}

// connectOnce calls connect without waiting.
func (s *sock) connectOnce(to address) (blocks bool, err error) {
	return s.withoutBlocking(func() error { return to.call(unix.SYS_CONNECT, s.fd) })
}
