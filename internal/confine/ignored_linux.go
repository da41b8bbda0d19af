package confine

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func ignoredAtStart() (set uint64) {
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		if replacedHandler(sig) == sigIgnore {
			set |= 1 << (sig - 1)
		}
	}
	// The runtime leaves these as it found them.
	for _, sig := range []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU} {
		var now sigaction
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), 0, uintptr(unsafe.Pointer(&now)), sigsetSize, 0, 0)
		if now.handler == sigIgnore {
			set |= 1 << (sig - 1)
		}
	}
	return set
}
