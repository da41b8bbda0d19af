package memory

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"
)

// allocations reads how much memory the host has allocated since it booted.
// Free memory would not do: it hides a rise behind another program's fall, and
// behind the hundreds of megabytes that the CPUs keep at hand.
type allocations struct {
	vmstat int
	buf    []byte
}

func openAllocations() allocations {
	fd, _ := unix.Open("/proc/vmstat", unix.O_RDONLY|unix.O_CLOEXEC, 0) // on -1 the total is unknown
	return allocations{fd, make([]byte, 4096)}
}

func (a allocations) total() (size int64, known bool) {
	const key = "\npgalloc_" // a line for each zone
	n, err := unix.Pread(a.vmstat, a.buf, 0)
	if err != nil {
		return 0, false
	}
	for _, zone := range bytes.Split(a.buf[:n], []byte(key))[1:] {
		_, pages, _ := bytes.Cut(zone, []byte(" "))
		size += leadingNumber(pages) * int64(os.Getpagesize())
		known = bytes.Count(pages, []byte("\n")) > 1 // another counter follows the last zone
	}
	return size, known
}

func (a allocations) close() { closeFD(a.vmstat) }
