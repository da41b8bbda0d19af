//go:build !seatbelt

package launch

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// settledAfter is how long a run must last for shedding to be worth its faults.
const settledAfter = 200 * time.Millisecond

// shed unmaps the pages of our binary, most of which only the launch needed.
// Those that are used again come back from the page cache.
func shed() {
	maps, _ := os.ReadFile("/proc/self/maps")
	var binary uint64 // its inode: it is the first thing mapped
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var mode, offset, device string
		var inode uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &mode, &offset, &device, &inode); err != nil {
			return
		}
		if binary == 0 {
			binary = inode
		}
		// Never a page that was written, as a position-independent build's may be.
		if inode == 0 || inode != binary || mode != "r-xp" {
			continue
		}
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
	}
}
