package group

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// with runs f while sig has a bare disposition, which os/signal cannot restore.
func with(sig unix.Signal, handler uintptr, f func()) {
	action := [4]uintptr{handler}
	swap := func() {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	}
	swap()
	defer swap()
	f()
}

const (
	sigDefault = 0
	sigIgnore  = 1
)

func ignoring(sig unix.Signal, f func()) { with(sig, sigIgnore, f) }

// raise takes a signal's default action, after sending it to the rest of our
// group if asked to.
func raise(sig unix.Signal, wholeGroup bool) {
	if own := unix.Getpgrp(); wholeGroup && own > 1 {
		ignoring(sig, func() { _ = unix.Kill(-own, sig) })
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	with(sig, sigDefault, func() { _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) })
}
