// The race detector turns an atomic into a call that a handler cannot make.
//go:build !race

package group

import (
	"math/bits"
	"reflect"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Package os/signal starts three threads and visits one of them for each signal,
// which would be a tenth of a launch. So the kernel calls handlers of our own,
// which set a bit and wake whoever waits for one.
var (
	catching uint32 // bit n-1 is signal n
	arrived  uint32 // the same; a futex
	steered  uint32 // the latest signal to stop or continue us
)

const futexWait, futexWake = 128, 129 // private to the process

// catch keeps the signals from now on, for caught.
func catch(signals ...unix.Signal) {
	// The runtime's flags, mask and way back: its signal stack, with all blocked.
	action := swapAction(unix.SIGSEGV, nil)
	for _, sig := range signals {
		catching |= 1 << (sig - 1)
		action.handler = reflect.ValueOf(handlers[sig]).Pointer()
		swapAction(sig, &action)
	}
}

// caught calls receive with each signal that is caught, for ever.
func caught(receive func(unix.Signal)) {
	var blocked unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, nil, &blocked)
	if blocked.Val[0] &= uint64(catching); blocked.Val[0] != 0 { // by our caller, and so in every thread
		runtime.LockOSThread()
		_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &blocked, nil)
	}
	for {
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&arrived)), futexWait, 0, 0, 0, 0)
		for set := atomic.SwapUint32(&arrived, 0); set != 0; set &= set - 1 {
			receive(unix.Signal(bits.TrailingZeros32(set) + 1))
		}
	}
}

// calledOff reports whether a SIGCONT came after the last request to stop.
func calledOff() bool { return atomic.LoadUint32(&steered) == uint32(unix.SIGCONT) }

// note runs outside any goroutine. It must not grow the stack, allocate or block.
//
//go:nosplit
func note(sig unix.Signal) {
	if sig == unix.SIGCONT || asksToStop(sig) {
		atomic.StoreUint32(&steered, uint32(sig))
	}
	atomic.OrUint32(&arrived, 1<<(uint(sig)-1))
	_, _, _ = syscall.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&arrived)), futexWake, 1)
}

// handlers has one for each signal, since Go and the kernel agree on how to call a
// function only if it takes no argument.
var handlers = [...]func(){
	unix.SIGHUP: onHUP, unix.SIGINT: onINT, unix.SIGQUIT: onQUIT, unix.SIGUSR1: onUSR1,
	unix.SIGUSR2: onUSR2, unix.SIGALRM: onALRM, unix.SIGTERM: onTERM, unix.SIGCONT: onCONT,
	unix.SIGTSTP: onTSTP, unix.SIGTTIN: onTTIN, unix.SIGTTOU: onTTOU, unix.SIGWINCH: onWINCH,
}

//go:nosplit
func onHUP() { note(unix.SIGHUP) }

//go:nosplit
func onINT() { note(unix.SIGINT) }

//go:nosplit
func onQUIT() { note(unix.SIGQUIT) }

//go:nosplit
func onUSR1() { note(unix.SIGUSR1) }

//go:nosplit
func onUSR2() { note(unix.SIGUSR2) }

//go:nosplit
func onALRM() { note(unix.SIGALRM) }

//go:nosplit
func onTERM() { note(unix.SIGTERM) }

//go:nosplit
func onCONT() { note(unix.SIGCONT) }

//go:nosplit
func onTSTP() { note(unix.SIGTSTP) }

//go:nosplit
func onTTIN() { note(unix.SIGTTIN) }

//go:nosplit
func onTTOU() { note(unix.SIGTTOU) }

//go:nosplit
func onWINCH() { note(unix.SIGWINCH) }
