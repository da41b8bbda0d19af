package filter

import (
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Reply is the answer to a trapped call.
type Reply struct {
	// Denied names what policy refused: a path, an address, a process.
	Denied string

	value   int64
	errno   unix.Errno
	proceed bool
	give    bool // value is a descriptor of ours
	cloexec bool
	later   func() Reply
}

// Continue lets the kernel run the call. The caller can still change what its
// pointers and descriptors refer to, so this is only for calls that are safe
// whatever those say.
func Continue() Reply { return Reply{proceed: true} }

// Return makes the call return value, or fail with err.
func Return(value int, err error) Reply {
	if err == nil {
		return Reply{value: int64(value)}
	}
	errno := unix.EACCES
	errors.As(err, &errno)
	return Reply{errno: errno}
}

// Fail makes the call fail with err, or return zero if err is nil.
func Fail(err error) Reply { return Return(0, err) }

// Deny makes the call fail because policy refuses item.
func Deny(errno unix.Errno, item string) Reply { return Reply{errno: errno, Denied: item} }

// Give makes the call return the file behind fd, and closes fd.
func Give(fd int, cloexec bool) Reply { return Reply{value: int64(fd), give: true, cloexec: cloexec} }

// Later answers with the result of slow, holding up no other call. slow runs
// on a thread that was not prepared, and must not call Take.
func Later(slow func() Reply) Reply { return Reply{later: slow} }

// Continues reports whether the kernel will run the call.
func (r Reply) Continues() bool { return r.proceed }

func (l *Listener) reply(c *Call, r Reply) {
	switch {
	case r.later != nil:
		l.users.Go(func() { l.reply(c, r.later()) })
		return
	case r.give:
		// Sending along with the descriptor is one step fewer, but if one of
		// the runtime's signals interrupts that, the call returns zero.
		fd, err := c.Install(int(r.value), r.cloexec)
		_ = unix.Close(int(r.value))
		r = Return(fd, err)
	}
	response := struct {
		id           uint64
		value        int64
		errno, flags int32
	}{id: c.id, value: r.value, errno: -int32(r.errno)}
	if r.proceed {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	// This fails for good only if the caller has been killed.
	for {
		if err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)); err != unix.EINTR {
			return
		}
	}
}

// Install gives the caller a copy of fd, and returns its number there.
func (c *Call) Install(fd int, cloexec bool) (int, error) {
	return c.addFD(addFD{from: uint32(fd)}, cloexec)
}

// Replace puts a copy of fd in place of the caller's descriptor number.
func (c *Call) Replace(number, fd int) error {
	flags, _ := ReadStatus(c.Proc("fdinfo/"+strconv.Itoa(number))).Field("flags", 8)
	_, err := c.addFD(addFD{flags: unix.SECCOMP_ADDFD_FLAG_SETFD, from: uint32(fd), to: uint32(number)}, flags&unix.O_CLOEXEC != 0)
	return err
}

// addFD is struct seccomp_notif_addfd.
type addFD struct {
	id                          uint64
	flags, from, to, closeFlags uint32
}

func (c *Call) addFD(request addFD, cloexec bool) (int, error) {
	if request.id = c.id; cloexec {
		request.closeFlags = unix.O_CLOEXEC
	}
	for {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener.fd), unix.SECCOMP_IOCTL_NOTIF_ADDFD,
			uintptr(unsafe.Pointer(&request)))
		switch errno {
		case 0:
			return int(n), nil
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}
