//go:build !seatbelt

package launch

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// standing is what the kernel shows of how far a process is confined. A member
// is the holder's child and inherits nothing of its joiner's sandbox, so a
// joiner in a sandbox that the holder is not in would leave it by joining.
type standing struct {
	noNewPrivs, filters, caps uint64
	mounts, root              beneath.ID
}

// standingOf fails for a process outside our own Landlock domain, whose links in
// /proc we cannot follow.
func standingOf(process string) (s standing, err error) {
	dir := "/proc/" + process + "/"
	var mounts, root unix.Stat_t
	err = errors.Join(unix.Stat(dir+"ns/mnt", &mounts), unix.Stat(dir+"root", &root))
	s.mounts, s.root = beneath.IDOf(&mounts), beneath.IDOf(&root)
	status := filter.ReadStatus(dir + "status")
	var shown bool
	s.noNewPrivs, _ = status.Field("NoNewPrivs", 10)
	s.caps, _ = status.Field("CapPrm", 16)
	if s.filters, shown = status.Field("Seccomp_filters", 10); !shown && err == nil {
		err = unix.ESRCH
	}
	return s, err
}

// admits checks whoever wrote the request that is waiting on fd. That need not
// be who connected: a supervisor does so for a run that has --unix.
func (own standing) admits(fd int) error {
	pid, err := sender(fd)
	if err != nil {
		return err
	}
	its, err := standingOf(strconv.Itoa(pid))
	if err != nil || its.mounts != own.mounts || its.root != own.root ||
		its.noNewPrivs > own.noNewPrivs || its.filters > own.filters || own.caps&^its.caps != 0 {
		return &spec.Problem{
			Cause:  "cannot join the call: this process and its holder are not in the same sandbox",
			Remedy: "start call-hold in the sandbox that call-join runs in; inside a run, join that run by leaving out --call",
		}
	}
	return nil
}

func sender(fd int) (pid int, err error) {
	// There is no room for descriptors, which stay for the real read.
	control, used := make([]byte, unix.CmsgSpace(unix.SizeofUcred)), 0
	for err = unix.EINTR; err == unix.EINTR; {
		_, used, _, _, err = unix.Recvmsg(fd, make([]byte, 1), control, unix.MSG_PEEK)
	}
	if err != nil {
		return 0, err
	}
	parts, _ := unix.ParseSocketControlMessage(control[:used])
	if len(parts) == 0 {
		return 0, errors.New("the request has no sender")
	}
	who, err := unix.ParseUnixCredentials(&parts[0])
	if err != nil {
		return 0, err
	}
	return int(who.Pid), passCredentials(fd, 0)
}

func passCredentials(fd, on int) error {
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, on)
}
