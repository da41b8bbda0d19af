package env

import (
	"os"
	"slices"
	"strings"
	"unsafe"
)

// Wipe empties this process's environment, and zeroes the block that the
// kernel shows to others, as in /proc/PID/environ or ps -E. Strings that
// os.Environ returned earlier stay valid. Call it before any os.Unsetenv, and
// before any change to the end of os.Args.
func Wipe() {
	environ := os.Environ()
	next := afterArgs()
	// The block has no end mark, so stop at the first string that is not ours.
	for wiped := 0; next != nil; {
		size := 0
		for *(*byte)(unsafe.Add(next, size)) != 0 {
			size++
		}
		if entry := unsafe.String((*byte)(next), size); isEntry(entry, environ) {
			clear(unsafe.Slice((*byte)(next), size))
			wiped++
		} else if entry != "" || wiped >= len(environ) {
			break
		}
		next = unsafe.Add(next, size+1)
	}
	os.Clearenv()
}

// isEntry goes by name, because the runtime forgets all but the first entry of
// a name that exec was given twice.
func isEntry(entry string, environ []string) bool {
	if name, _, ok := strings.Cut(entry, "="); ok && name != "" {
		_, known := os.LookupEnv(name)
		return known || slices.Contains(environ, entry)
	}
	return strings.HasPrefix(entry, "=") || slices.Contains(environ, entry)
}

// afterArgs is where exec put the environment: right after the arguments,
// which the runtime, unlike the environment, does not copy.
func afterArgs() unsafe.Pointer {
	for i, arg := range slices.Backward(os.Args) {
		if arg != "" { // an empty string has no address, but has its NUL
			return unsafe.Add(unsafe.Pointer(unsafe.StringData(arg)), len(arg)+len(os.Args)-i)
		}
	}
	return nil
}
