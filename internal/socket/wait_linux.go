package socket

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

// errRestart is ERESTARTSYS. The kernel turns it into EINTR, or makes the call
// again, as the pending signal's handler asks. It does so only in a thread that
// the signal was given to: any other would see the number itself.
const errRestart = unix.Errno(512)

// glance is how often a waiting caller's signals are looked at. Only a fatal
// one reaches it while we have its call.
const glance = 20 * time.Millisecond

// blocked is a call that a blocking socket cannot finish yet.
type blocked struct {
	timeout int    // the option that bounds the wait
	events  uint32 // after which another try is worthwhile; zero if none tells
	// try returns the call's result, which is busy if the wait goes on.
	try  func(*sock) error
	busy error
	// answer is called once, with the last result or with what ended the wait.
	answer func(*sock, error) filter.Reply
}

// await waits on the caller's behalf, holding up no other call and no thread.
func (s *sock) await(c *filter.Call, b blocked) filter.Reply {
	kept := *s
	var err error
	if kept.fd, err = dup(s.fd); err != nil {
		return b.answer(s, unix.ENOBUFS)
	}
	return filter.Later(func() filter.Reply {
		defer kept.close()
		return b.answer(&kept, b.wait(c, &kept))
	})
}

// wait ends as the kernel would, on a signal or on the socket's timeout.
func (b blocked) wait(c *filter.Call, s *sock) error {
	var timeout time.Duration
	if value, err := unix.GetsockoptTimeval(s.fd, unix.SOL_SOCKET, b.timeout); err == nil {
		timeout = time.Duration(value.Nano())
	}
	pause := new(backoff).sleep
	if b.events != 0 {
		w, err := newWatch(s.fd, b.events)
		if err != nil {
			return unix.ENOBUFS
		}
		defer w.close()
		pause = func() { _ = w.wait(time.Now().Add(min(glance, cmp.Or(timeout, glance)))) }
	}
	var signals signals
	for start := time.Now(); ; {
		pause()
		if err := c.Check(); err != nil {
			return err
		}
		if err := b.try(s); !errors.Is(err, b.busy) || timeout > 0 && time.Since(start) >= timeout {
			return err
		}
		if err := signals.interrupt(c, s.replaced); err != nil && timeout > 0 {
			return unix.EINTR // a call with a timeout is never restarted
		} else if err != nil {
			return err
		}
	}
}

// signals is those that were pending for the caller's process at the last glance.
type signals struct {
	shared uint64
	next   time.Time
}

// interrupt returns the error with which a pending signal ends the call.
func (last *signals) interrupt(c *filter.Call, replaced bool) error {
	if time.Now().Before(last.next) {
		return nil
	}
	status := filter.ReadStatus(c.Proc("status"))
	own, _ := status.Field("SigPnd", 16)
	shared, _ := status.Field("ShdPnd", 16)
	masked, _ := status.Field("SigBlk", 16)
	threads, _ := status.Field("Threads", 10)
	// A signal for the process that stays pending was given to a thread that cannot
	// take it. The caller's sleep turns from S to D once anything has woken it: such a
	// signal, or the replacement of its socket, after which we cannot tell whose it is.
	woken := shared&last.shared != 0 && strings.Contains(string(status), "\nState:\tD")
	*last = signals{shared &^ masked, time.Now().Add(glance / 2)}
	switch {
	case own&^masked != 0 || woken && (!replaced || threads == 1):
		return errRestart
	case woken:
		return unix.EINTR
	}
	return nil
}

// backoff paces the tries at something for which no event is to be had.
type backoff time.Duration

func (b *backoff) sleep() {
	*b = min(2**b+backoff(100*time.Microsecond), backoff(glance))
	time.Sleep(time.Duration(*b))
}

// watch is an epoll set of one socket. Go's poller takes it even if the socket
// blocks, and it does not keep the socket open.
type watch struct{ set *os.File }

func newWatch(fd int, events uint32) (watch, error) {
	set, err := epollOf(fd, events)
	if err != nil {
		return watch{}, err
	}
	_ = unix.SetNonblock(set, true)
	return watch{os.NewFile(uintptr(set), "watch")}, nil
}

func epollOf(fd int, events uint32) (int, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.EpollCtl(set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events}); err != nil {
		_ = unix.Close(set)
		return -1, err
	}
	return set, nil
}

// wait returns nil once an event has come.
func (w watch) wait(deadline time.Time) error {
	_ = w.set.SetReadDeadline(deadline)
	return whenReadable(w.set, func(set int) bool { return poll(set, unix.POLLIN) != 0 })
}

func (w watch) close() { _ = w.set.Close() }

// whenReadable calls done now and whenever there is more to read, until it
// returns true or the file is closed.
func whenReadable(file *os.File, done func(fd int) bool) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool { return done(int(fd)) })
}

// with runs f on a socket, unless that has been closed.
func with(socket *os.File, f func(fd int) error) (err error) {
	raw, err := socket.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { err = f(int(fd)) }) != nil {
		return unix.EPIPE
	}
	return err
}

// poll returns those of the events, errors and hang-ups that have come.
func poll(fd int, events int16) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, 0); err != unix.EINTR {
			return fds[0].Revents
		}
	}
}
