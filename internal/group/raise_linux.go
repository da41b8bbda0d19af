package group

import (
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

func signalThisThread(sig unix.Signal) { _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) }
