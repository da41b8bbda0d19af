package main

import (
	"syscall"
	"unsafe"
)

const (
	headStart    = 20 // generations before it says "ready"
	longestChase = 20 // seconds
)

// chase keeps changing its pid, and says "survived" if nothing stops it before
// its bounds do. A forked child has no Go runtime, so it makes only raw calls.
//
//go:nosplit
func chase(generations int, setsid bool) {
	deadline := seconds() + longestChase
	for born := 1; born <= generations && seconds() < deadline; born++ {
		if pid, _, errno := syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0); errno == 0 && pid != 0 {
			exit()
		}
		if setsid {
			_, _, _ = syscall.RawSyscall(syscall.SYS_SETSID, 0, 0, 0) // a member's is refused
		}
		if born == headStart {
			write(syscall.Stdout, "ready\n")
		}
	}
	write(syscall.Stderr, "survived\n")
	exit()
}

//go:nosplit
func seconds() int64 {
	const monotonic = 1
	var now syscall.Timespec
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, monotonic, uintptr(unsafe.Pointer(&now)), 0)
	return now.Sec
}

//go:nosplit
func write(fd int, text string) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(unsafe.StringData(text))), uintptr(len(text)))
}

//go:nosplit
func exit() { _, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0) }
