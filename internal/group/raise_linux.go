package group

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's struct, which is alike on both architectures.
type sigaction struct{ handler, flags, restorer, mask uintptr }

// swapAction returns a signal's action, and replaces it unless next is nil.
func swapAction(sig unix.Signal, next *sigaction) (old sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
	return old
}

// with runs f while sig has a bare disposition, which os/signal cannot restore.
func with(sig unix.Signal, handler uintptr, f func()) {
	old := swapAction(sig, &sigaction{handler: handler})
	defer swapAction(sig, &old)
	f()
}

func signalThisThread(sig unix.Signal) { _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) }

// takePending has this thread take a signal that was sent to the process, if no
// other has. Unblocking makes the kernel look.
func takePending(sig unix.Signal) {
	set := unix.Sigset_t{Val: [16]uint64{1 << (sig - 1)}}
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &set, nil)
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &set, nil)
}
