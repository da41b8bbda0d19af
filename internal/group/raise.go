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

// raise takes a signal's default action, with the rest of our group if asked to.
// It is one kill for all, so whoever sees them stop cannot continue us too soon.
func raise(sig unix.Signal, wholeGroup bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	with(sig, sigDefault, func() {
		if own := unix.Getpgrp(); wholeGroup && own > 1 && unix.Kill(-own, sig) == nil {
			takePending(sig)
		} else {
			signalThisThread(sig)
		}
	})
}
