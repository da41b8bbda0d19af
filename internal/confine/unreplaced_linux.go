//go:build !runtimesignals

package confine

import "golang.org/x/sys/unix"

// replacedHandler cannot be known in a plain go build, so there a signal that
// the runtime handles reaches the command with its default action.
func replacedHandler(unix.Signal) uintptr { return 0 }
