//go:build !seatbelt

package launch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// door is where joiners find a holder: an abstract socket, which no command can
// replace and which goes with the holder. Each side checks the other's user.
type door struct {
	fd     int
	handle string
	own    standing
}

// address is what a handle says. The socket's name is free for anybody to take
// once the holder has gone, so the handle also says who should answer.
type address struct {
	name uint64
	// listener is the holder, or the supervisor that listened on its behalf.
	holder, listener int32
}

const handleFormat = "gosandbox-%016x-%d-%d"

func (a address) handle() string { return fmt.Sprintf(handleFormat, a.name, a.holder, a.listener) }

func (a address) socket() *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: fmt.Sprintf("@gosandbox-%016x", a.name)}
}

func openDoor(*call) (*door, error) {
	d, at := new(door), address{name: rand.Uint64(), holder: int32(unix.Getpid())}
	var err error
	if d.own, err = standingOf("thread-self"); err == nil {
		d.fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	}
	if err == nil {
		err = errors.Join(passCredentials(d.fd, 1), unix.Bind(d.fd, at.socket()), unix.Listen(d.fd, unix.SOMAXCONN))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the call: %w", err)
	}
	at.listener = peer(d.fd)
	d.handle = at.handle()
	return d, nil
}

func (d *door) serve(admit func(fd int)) {
	for {
		switch fd, _, err := unix.Accept4(d.fd, unix.SOCK_CLOEXEC); {
		case err == unix.EINVAL: // closed
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until a member ends
		case peer(fd) >= 0:
			go func() {
				if err := d.own.admits(fd); err != nil {
					turnAway(fd, err)
				} else {
					admit(fd)
				}
			}()
		default:
			_ = unix.Close(fd)
		}
	}
}

func (d *door) close() { _ = unix.Shutdown(d.fd, unix.SHUT_RDWR) }

// peer is the process that connected or listened, or -1 if it is another user's.
func peer(fd int) int32 {
	who, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || int(who.Uid) != unix.Geteuid() {
		return -1
	}
	return who.Pid
}

// knock connects to a call's holder.
func knock(handle string) (int, error) {
	var at address
	if _, err := fmt.Sscanf(handle, handleFormat, &at.name, &at.holder, &at.listener); err != nil || at.handle() != handle || at.listener < 0 {
		return -1, &spec.Problem{Cause: spec.Quote(handle) + " is not the handle of a call", Remedy: "use the word that gosandbox call-hold printed"}
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	for again := err == nil; again; again = err == unix.EINTR {
		err = unix.Connect(fd, at.socket())
	}
	if err == nil && (peer(fd) != at.listener || at.holder != at.listener && !lives(int(at.holder))) {
		err = unix.EACCES
	}
	if err != nil {
		return -1, noCall(err)
	}
	return fd, nil
}

func lives(pid int) bool {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(pidfd) }()
	ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return ended <= 0
}
