package conform

import (
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// denied is Landlock's answer, and so the supervisor's.
const denied = unix.EACCES

// native is the attempts that only this system knows.
func native() []attempt {
	return slices.Concat(linuxFiles(), linuxMetadata(), legacyCalls(), linuxNetwork(), linuxSockets(),
		signals(), tracing(), registers(), scheduling(), kernelServices(), sharedObjects(), carveOuts())
}

// call makes a system call whose pointers come from pin and text.
func call(number uintptr, args ...uintptr) (int, error) {
	var a [6]uintptr
	copy(a[:], args)
	result, _, errno := unix.Syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5])
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

func do(number uintptr, args ...uintptr) error { return second(call(number, args...)) }

func text(s string) uintptr { return pin(&append([]byte(s), 0)[0]) }

const cwd = ^uintptr(-unix.AT_FDCWD - 1)

// onSpareThread makes an attempt that changes its thread, which runs nothing after it.
func onSpareThread(try func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- try()
			return
		}
		defer runtime.UnlockOSThread()
		done <- onSpareThread(try) // the first thread stands for the process
	}()
	return <-done
}
