package filter

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Status is a file of /proc that has one "Name: value" on each line.
type Status string

// ReadStatus reads such a file. One that cannot be read has no fields.
func ReadStatus(path string) Status {
	text, _ := os.ReadFile(path)
	return "\n" + Status(text)
}

// Field is the named number, written in the given base.
func (s Status) Field(name string, base int) (uint64, bool) {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseUint(strings.TrimSpace(value), base, 64)
	return n, err == nil
}

// Pid is the id of the caller's process, or zero if that is gone.
func (c *Call) Pid() int {
	if c.In(c.Tid) {
		return c.Tid
	}
	return ProcessOf(c.Tid)
}

// ProcessOf is a thread's process, or zero if that cannot be read.
func ProcessOf(tid int) int {
	pid, _ := ReadStatus("/proc/"+strconv.Itoa(tid)+"/status").Field("Tgid", 10)
	return int(pid)
}

// IsTCP reports whether the call's first argument is a TCP socket, without copying it.
func (c *Call) IsTCP() bool {
	var protocol [32]byte
	n, _ := unix.Getxattr(c.Proc("fd/"+strconv.Itoa(c.Int(0))), "system.sockprotoname", protocol[:])
	return n >= 3 && string(protocol[:3]) == "TCP"
}

// In reports whether the caller is a thread of process pid.
func (c *Call) In(pid int) bool { return pid > 0 && unix.Tgkill(pid, c.Tid, 0) == nil }

// CanTake reports whether Take can work here. Docker refuses it.
func CanTake() bool {
	_, err := unix.PidfdGetfd(-1, 0, 0)
	return err == unix.EBADF
}

// Take copies the caller's descriptor fd.
func (c *Call) Take(fd int) (int, error) {
	if pidfd, ok := c.tasks.open[c.Tid]; ok {
		if taken, err := unix.PidfdGetfd(pidfd, fd, 0); err != unix.ESRCH {
			return taken, err
		}
	}
	pidfd, err := unix.PidfdOpen(c.Tid, unix.PIDFD_THREAD)
	if err == unix.EINVAL { // before 6.9, a pidfd is for a whole process
		pid := c.Pid()
		if pidfd, err = unix.PidfdOpen(pid, 0); err == nil && pid != c.Tid {
			defer func() { _ = unix.Close(pidfd) }()
			return unix.PidfdGetfd(pidfd, fd, 0)
		}
	}
	if err != nil {
		return -1, err
	}
	c.tasks.keep(c.Tid, pidfd)
	return unix.PidfdGetfd(pidfd, fd, 0)
}

// taskCache holds pidfds of recent callers. One for a thread that has ended
// gives ESRCH, so a reused id is never mistaken.
type taskCache struct{ open map[int]int }

const cachedTasks = 20

func (t *taskCache) keep(tid, pidfd int) {
	if old, ok := t.open[tid]; ok {
		_ = unix.Close(old)
		delete(t.open, tid)
	}
	if t.open == nil || len(t.open) == cachedTasks {
		t.close()
		t.open = map[int]int{}
	}
	t.open[tid] = pidfd
}

func (t *taskCache) close() {
	for _, pidfd := range t.open {
		_ = unix.Close(pidfd)
	}
}
