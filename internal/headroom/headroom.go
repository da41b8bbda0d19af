// Package headroom grows the main goroutine's stack once, before the libraries
// start. It imports nothing, so it is initialised ahead of them.
//
// Each later doubling would look up every frame in the binary's tables, and
// fault those pages in.
package headroom

func init() { reserve(0) }

// reserve has a frame that needs 32 KiB of stack, and never touches it.
//
//go:noinline
func reserve(i int) byte {
	if i == 0 {
		return 0
	}
	var frame [24 << 10]byte
	return frame[i]
}
