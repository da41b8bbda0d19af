package filter

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stallAfter is how long one answer may hold up the calls behind it before
// another thread takes over.
const stallAfter = 10 * time.Millisecond

// Listener receives the calls that a filter traps.
type Listener struct {
	// Answer decides one call. It may run on several threads at once.
	Answer func(*Call) Reply
	// Prepare runs once on each thread, before its first answer. The thread
	// serves nothing else, and ends with the listener.
	Prepare func() error
	// Direct says that receiving returns once all callers are gone, as it does
	// from Linux 6.11. There is then no need to poll first.
	Direct bool

	fd      int
	users   sync.WaitGroup // readers and delayed replies
	reader  atomic.Pointer[reader]
	watched atomic.Bool
}

// reader is one thread's turn at the listener. Only one waits at a time,
// because the kernel wakes all who do.
type reader struct {
	progress atomic.Uint64 // odd while it is answering
	prepared bool
	tasks    taskCache
}

// Enclosed reports whether a filter of gosandbox's is around this process. Those
// refuse a listener before the kernel can find that no program came with it.
func Enclosed() bool {
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)
	return errno == unix.EBUSY
}

// Serve answers calls until every filtered process is gone, then closes fd.
func (l *Listener) Serve(fd int) {
	l.fd = fd
	// Hand the CPU straight over and back. Kernels before 6.6 cannot.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	l.users.Add(1)
	l.read()
	l.users.Wait()
	_ = unix.Close(fd)
}

func (l *Listener) read() {
	defer l.users.Done()
	r := new(reader)
	defer r.tasks.close()
	l.reader.Store(r)
	for received := false; l.reader.Load() == r && (received && l.Direct || l.wait()); {
		c := &Call{listener: l, tasks: &r.tasks}
		if received = c.receive(); !received {
			continue // interrupted, or killed
		}
		r.progress.Add(1)
		if !l.watched.Load() && !l.watched.Swap(true) {
			go l.watch()
		}
		l.reply(c, r.answer(l, c))
		r.progress.Add(1)
	}
}

// wait reports whether a call is ready, rather than all callers gone.
func (l *Listener) wait() bool {
	fds := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, -1); err == nil && fds[0].Revents != unix.POLLERR {
			return fds[0].Revents&unix.POLLIN != 0
		}
	}
}

func (r *reader) answer(l *Listener, c *Call) Reply {
	if !r.prepared {
		runtime.LockOSThread()
		if err := l.Prepare(); err != nil {
			return Fail(err)
		}
		r.prepared = true
	}
	return l.Answer(c)
}

// watch replaces a reader that is stuck, on a slow file system for one. It
// runs only while calls arrive, so an idle supervisor never wakes.
func (l *Listener) watch() {
	for {
		r := l.reader.Load()
		before := r.progress.Load()
		time.Sleep(stallAfter)
		switch {
		case r.progress.Load() != before:
		case before%2 == 1:
			l.users.Add(1)
			go l.read()
			time.Sleep(stallAfter)
		default:
			l.watched.Store(false)
			if r.progress.Load() == before || l.watched.Swap(true) {
				return
			}
		}
	}
}

func (l *Listener) ioctl(request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}
