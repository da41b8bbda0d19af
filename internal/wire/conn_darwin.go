package wire

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const receiveFlags = 0 // there is no MSG_CMSG_CLOEXEC

// Pipe makes a pipe that no child gets.
func Pipe() ([2]int, error) {
	return closingOnExec(func() (ends [2]int, err error) {
		err = unix.Pipe(ends[:])
		return ends, err
	})
}

// Pair makes two connected stream sockets that no child gets.
func Pair() ([2]int, error) {
	return closingOnExec(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
}

// closingOnExec holds off forks, as macOS cannot open and mark at a stroke.
func closingOnExec(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := open()
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return ends, err
}
