package group

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// with runs f while sig has a bare disposition, which os/signal cannot restore.
func with(sig unix.Signal, handler uintptr, f func()) {
	action := [2]uintptr{handler} // and then the mask and the flags
	swap := func() {
		next := action
		_, _, _ = libc(sigactionAddress, uintptr(sig), uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&action)), 0, 0, 0)
	}
	swap()
	defer swap()
	f()
}

func signalThisThread(sig unix.Signal) { _, _, _ = libc(raiseAddress, uintptr(sig), 0, 0, 0, 0, 0) }

// takePending gives some thread the time to take a signal that was sent to the process.
func takePending(unix.Signal) { time.Sleep(10 * time.Millisecond) }
