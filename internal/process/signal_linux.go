package process

import (
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/group"
)

// siginfo is the kernel's struct, as a process fills it in.
type siginfo struct {
	signal, errno, code, _ int32
	pid, uid               int32
	_                      [13]uint64
}

const codeQueue = -1 // SI_QUEUE, with which a sender may say who it is

// Signal answers a call that sends a signal or arranges for one, on a kernel
// whose Landlock does not scope them.
func Signal(c *filter.Call, scope *group.Scope) filter.Reply {
	first := c.Int(0)
	switch c.Name {
	case "fcntl", "ioctl":
		return arrange(c)
	case "pidfd_send_signal":
		return sendByHandle(c, scope)
	case "kill":
		if first <= 0 {
			return sendToMany(c, scope)
		}
	}
	if first <= 0 || first == c.Tid || c.In(first) {
		return filter.Continue()
	}
	switch c.Name {
	case "kill":
		return send(c, scope, first, c.Int(1), 0)
	case "rt_sigqueueinfo":
		return send(c, scope, first, c.Int(1), c.Args[2])
	case "tkill":
		return sendToThread(c, scope, filter.ProcessOf(first), first, c.Int(1), 0)
	case "tgkill":
		return sendToThread(c, scope, first, c.Int(1), c.Int(2), 0)
	}
	return sendToThread(c, scope, first, c.Int(1), c.Int(2), c.Args[3])
}

// describe is the caller's own siginfo at address, or else one that names it as
// the sender, since the kernel would name us.
func describe(c *filter.Call, sig int, address uint64) (*siginfo, error) {
	info := &siginfo{signal: int32(sig), code: codeQueue, uid: int32(unix.Getuid())}
	if address == 0 {
		info.pid = int32(c.Pid())
	} else if err := c.Read(address, filter.Bytes(info)); err != nil {
		return nil, err
	}
	return info, c.Check()
}

func send(c *filter.Call, scope *group.Scope, pid, sig int, address uint64) filter.Reply {
	info, err := describe(c, sig, address)
	if err != nil {
		return filter.Fail(err)
	}
	if !scope.Holds(pid) {
		return outside(pid)
	}
	_, _, errno := unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(sig), uintptr(unsafe.Pointer(info)))
	return result(errno)
}

func sendToThread(c *filter.Call, scope *group.Scope, pid, tid, sig int, address uint64) filter.Reply {
	info, err := describe(c, sig, address)
	if err != nil {
		return filter.Fail(err)
	}
	if !scope.Holds(pid) {
		return outside(pid)
	}
	_, _, errno := unix.Syscall6(unix.SYS_RT_TGSIGQUEUEINFO, uintptr(pid), uintptr(tid), uintptr(sig), uintptr(unsafe.Pointer(info)), 0, 0)
	return result(errno)
}

func sendByHandle(c *filter.Call, scope *group.Scope) filter.Reply {
	handle := filter.ReadStatus(c.Proc("fdinfo/" + strconv.Itoa(c.Int(0))))
	pid, ok := handle.Field("Pid", 10)
	if !ok { // a process's directory in /proc serves as well
		pid, ok = directoryOf(c.Proc("fd/" + strconv.Itoa(c.Int(0))))
	}
	switch _, open := handle.Field("flags", 8); {
	case !open:
		return filter.Fail(unix.EBADF)
	case !ok: // it is -1 once the process has been reaped
		return filter.Fail(unix.ESRCH)
	case c.Int(3) != 0:
		return filter.Fail(unix.EINVAL)
	}
	return send(c, scope, int(pid), c.Int(1), c.Args[2])
}

// directoryOf is the process whose directory in /proc a link leads to.
func directoryOf(link string) (pid uint64, ok bool) {
	path, _ := os.Readlink(link)
	number, inProc := strings.CutPrefix(path, "/proc/")
	pid, err := strconv.ParseUint(number, 10, 31)
	return pid, inProc && err == nil && unix.Access(link+"/status", unix.F_OK) == nil
}

// sendToMany serves kill with a group, or with -1 for all that the caller may signal.
func sendToMany(c *filter.Call, scope *group.Scope) filter.Reply {
	target, sig := -c.Int(0), unix.Signal(c.Int(1))
	if target == 0 {
		if target, _ = unix.Getpgid(c.Tid); scope.HoldsGroup(target) {
			return filter.Continue() // it can only ever be in a group of its scope
		}
	}
	switch {
	case sig < 0 || sig > 64:
		return filter.Fail(unix.EINVAL)
	case target == 1:
		self := c.Pid()
		for _, pid := range scope.Pids() {
			if pid != self {
				send(c, scope, pid, int(sig), 0)
			}
		}
	case target <= 0:
		return filter.Fail(unix.ESRCH)
	case !scope.SignalGroup(target, sig):
		if _, err := unix.Getpriority(unix.PRIO_PGRP, target); err != nil {
			return filter.Fail(unix.ESRCH)
		}
		return filter.Deny(unix.EPERM, "process group "+strconv.Itoa(target))
	}
	return filter.Return(0, nil)
}

// arrange serves the calls that make a descriptor send signals.
func arrange(c *filter.Call) filter.Reply {
	refused := filter.Deny(unix.EPERM, "signals from a descriptor")
	const fioAsync = 0x5452
	command, value := c.Int(1), c.Int(2)
	switch {
	case c.Name == "fcntl" && command == unix.F_SETOWN:
		if value == 0 || value == c.Tid || c.In(value) {
			return filter.Continue()
		}
		return refused
	case c.Name == "ioctl" && command == fioAsync:
		var on int32
		if err := c.Read(c.Args[2], filter.Bytes(&on)); err != nil {
			return filter.Fail(err)
		}
		value = int(on)
	case c.Name != "fcntl" || command != unix.F_SETFL:
		return refused
	}
	// A terminal makes its foreground group the owner, and that may be our
	// caller's. An inherited descriptor may have an owner outside already.
	fd, err := c.Take(c.Int(0))
	if err != nil {
		return filter.Fail(err)
	}
	defer func() { _ = unix.Close(fd) }()
	owner, _ := unix.FcntlInt(uintptr(fd), unix.F_GETOWN, 0)
	if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil || owner != 0 && !c.In(owner) || c.Check() != nil {
		return refused
	}
	if c.Name == "ioctl" {
		return filter.Fail(unix.IoctlSetPointerInt(fd, fioAsync, value))
	}
	return filter.Return(unix.FcntlInt(uintptr(fd), unix.F_SETFL, value))
}
