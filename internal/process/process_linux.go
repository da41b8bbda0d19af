// Package process answers the calls that name another process: signals, where
// Landlock cannot judge them, and limits, priorities and groups everywhere.
//
// A call that names its caller may go on. Any other is made by us, at once:
// if the kernel made it later, the id might by then be a stranger's.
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

// outside is the answer for a process that is not in the caller's scope.
func outside(pid int) filter.Reply {
	if _, err := unix.Getpgid(pid); err != nil {
		return filter.Fail(unix.ESRCH)
	}
	return filter.Deny(unix.EPERM, "process "+strconv.Itoa(pid))
}

// Move answers setsid and setpgid. The group will belong to into.
func Move(c *filter.Call, scope, into *group.Scope) filter.Reply {
	var process, target int
	if c.Name == "setpgid" {
		process, target = c.Int(0), c.Int(1)
	}
	if process < 0 || target < 0 {
		return filter.Continue() // to be refused
	}
	if process == 0 {
		process = c.Pid()
	}
	if target == 0 {
		target = process
	}
	if process == 0 {
		return filter.Fail(unix.ESRCH)
	}
	if err := scope.Move(process, target, into); err != nil {
		return filter.Fail(err)
	}
	return filter.Continue()
}

// Trace answers a ptrace that asks for a stop when its target exits.
func Trace(c *filter.Call, call *group.Call) filter.Reply {
	tracer, tracee := c.Pid(), filter.ProcessOf(c.Int(1))
	if tracer == 0 || tracee == 0 {
		return filter.Fail(unix.ESRCH)
	}
	if err := call.HoldExit(tracer, tracee); err != nil {
		return filter.Fail(err)
	}
	return filter.Continue()
}

// SetRegisters answers a ptrace that writes the registers of its target, which
// must not be in a system call. Only the caller can resume it, so that stays true.
func SetRegisters(c *filter.Call) filter.Reply {
	dir := "/proc/" + strconv.Itoa(c.Int(1))
	status := filter.ReadStatus(dir + "/status")
	if tracer, _ := status.Field("TracerPid", 10); int(tracer) != c.Tid || !strings.Contains(string(status), "\nState:\tt") {
		return filter.Fail(unix.ESRCH)
	}
	if call, _ := os.ReadFile(dir + "/syscall"); !strings.HasPrefix(string(call), "-1 ") {
		return filter.Deny(unix.EPERM, string(c.Name))
	}
	return filter.Continue()
}

// Adjust answers a change of limits, priority or affinity.
func Adjust(c *filter.Call, scope *group.Scope) filter.Reply {
	args := c.Args
	switch c.Name {
	case "setpriority":
		return adjustSome(c, scope, c.Int(0))
	case "ioprio_set":
		return adjustSome(c, scope, c.Int(0)-1) // its kinds start at one
	case "prlimit64":
		return adjustOne(c, scope, 2, unsafe.Sizeof(unix.Rlimit{}))
	case "sched_setaffinity":
		return adjustOne(c, scope, 2, uintptr(uint32(args[1])))
	case "sched_setparam":
		return adjustOne(c, scope, 1, 4)
	case "sched_setscheduler":
		return adjustOne(c, scope, 2, 4)
	}
	var size uint32 // sched_setattr's argument opens with its size
	if err := c.Read(args[1], filter.Bytes(&size)); err != nil {
		return filter.Fail(err)
	}
	const firstSize = 48
	return adjustOne(c, scope, 1, uintptr(max(size, firstSize)))
}

// adjustOne serves a call that takes a process id first, and reads size bytes
// through the argument at index input.
func adjustOne(c *filter.Call, scope *group.Scope, input int, size uintptr) filter.Reply {
	pid := c.Int(0)
	if pid < 0 || pid == c.Tid || c.In(pid) {
		return filter.Continue()
	}
	// The kernel reads no more than a page for any of these, whatever the
	// argument says by now.
	buffer := make([]byte, os.Getpagesize())
	var old unix.Rlimit
	if err := c.Read(c.Args[input], buffer[:min(size, uintptr(len(buffer)))]); err != nil {
		return filter.Fail(err)
	}
	if err := c.Check(); err != nil {
		return filter.Fail(err)
	}
	if !scope.Holds(pid) {
		return outside(pid)
	}
	var errno unix.Errno
	if input == 1 {
		_, _, errno = unix.Syscall(c.Number(), uintptr(pid), uintptr(unsafe.Pointer(&buffer[0])), uintptr(c.Args[2]))
	} else {
		_, _, errno = unix.Syscall6(c.Number(), uintptr(pid), uintptr(c.Args[1]), uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&old)), 0, 0)
	}
	if errno == 0 && c.Name == "prlimit64" && c.Args[3] != 0 {
		return filter.Fail(c.Write(c.Args[3], filter.Bytes(&old)))
	}
	return result(errno)
}

// adjustSome serves a call that takes a kind of target, its id and a value.
func adjustSome(c *filter.Call, scope *group.Scope, kind int) filter.Reply {
	id := c.Int(1)
	if kind == unix.PRIO_PGRP && id == 0 {
		id, _ = unix.Getpgid(c.Tid)
	}
	switch {
	case kind == unix.PRIO_PROCESS && id == c.Tid, kind < 0, kind > unix.PRIO_USER:
		return filter.Continue()
	case kind == unix.PRIO_PROCESS && !scope.Holds(id):
		return outside(id)
	case kind == unix.PRIO_PGRP && !scope.HoldsGroup(id), kind == unix.PRIO_USER:
		return filter.Deny(unix.EPERM, "processes outside")
	}
	_, _, errno := unix.Syscall(c.Number(), uintptr(c.Args[0]), uintptr(id), uintptr(c.Args[2]))
	return result(errno)
}

func result(errno unix.Errno) filter.Reply {
	if errno != 0 {
		return filter.Fail(errno)
	}
	return filter.Return(0, nil)
}
