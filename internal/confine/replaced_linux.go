//go:build runtimesignals

package confine

import (
	_ "unsafe" // for linkname

	"golang.org/x/sys/unix"
)

// The runtime replaces most handlers before any of our code runs, and this
// table is the only record of them. Reading it takes -checklinkname=0, which
// the Makefile passes along with the build tag.
//
//go:linkname replacedHandlers runtime.fwdSig
var replacedHandlers [lastSignal + 1]uintptr

func replacedHandler(sig unix.Signal) uintptr { return replacedHandlers[sig] }
