package group

import (
	"syscall"
	_ "unsafe" // for linkname
)

// x/sys wraps none of these functions, so they are bound here as it binds its own.

//go:cgo_import_dynamic libc_raise raise "/usr/lib/libSystem.B.dylib"
//go:cgo_import_dynamic libc_sigaction sigaction "/usr/lib/libSystem.B.dylib"
//go:cgo_import_dynamic libc_waitid waitid "/usr/lib/libSystem.B.dylib"

var raiseAddress, sigactionAddress, waitidAddress uintptr

//go:linkname libc syscall.syscall6
func libc(function, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, errno syscall.Errno)
