package wire

import (
	"io"

	"golang.org/x/sys/unix"
)

// Write writes all of data to a UNIX stream socket, with copies of fds.
func Write(socket int, data []byte, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	for len(data) > 0 {
		n, err := unix.SendmsgN(socket, data, rights, nil, unix.MSG_NOSIGNAL)
		if err == nil {
			data, rights = data[n:], nil
		} else if err != unix.EINTR {
			return err
		}
	}
	return nil
}

// Read reads some bytes from a UNIX stream socket, and as many of the descriptors
// that come with them as control has room for. No child gets those.
func Read(socket int, p, control []byte) (n int, fds []int, err error) {
	used := 0
	for err = unix.EINTR; err == unix.EINTR; {
		n, used, _, _, err = unix.Recvmsg(socket, p, control, receiveFlags)
	}
	if err != nil {
		return 0, nil, err
	} else if n == 0 {
		return 0, nil, io.EOF
	}
	messages, _ := unix.ParseSocketControlMessage(control[:used]) // the kernel wrote them
	for i := range messages {
		rights, _ := unix.ParseUnixRights(&messages[i]) // another kind holds no descriptor
		fds = append(fds, rights...)
	}
	for _, fd := range fds {
		if receiveFlags == 0 {
			unix.CloseOnExec(fd)
		}
	}
	return n, fds, nil
}

// CloseAll closes descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
