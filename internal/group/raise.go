package group

import (
	"runtime"

	"golang.org/x/sys/unix"
)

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
	with(sig, sigDefault, func() { signalThisThread(sig) })
}
