//go:build seatbelt

package launch

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// This file lets the macOS launcher be tested on Linux. Nothing is confined then.

const (
	queuedBytes = unix.TIOCINQ
	resources   = unix.RLIMIT_RTTIME + 1
)

// sandboxExec is the stand-in that the tests build beside this program.
func sandboxExec() string {
	self, _ := ownPath()
	return filepath.Join(filepath.Dir(self), "sandbox-exec")
}

func sameUser(fd int) bool {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == unix.Geteuid()
}
