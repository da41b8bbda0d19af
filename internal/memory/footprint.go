package memory

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Clearing huge pages is the fastest way to take memory. These are the bytes that
	// the quickest CPUs clear in a millisecond, and that common ones do. An idle
	// tree is paced for the second, or its watch would cost over 1% of a CPU.
	quickestCPU, commonCPU = 42 << 20, 12 << 20
	// memoryBus caps what all CPUs together clear in that time.
	memoryBus = 96 << 20
	// tolerance is how far past the limit an idle tree may get between two checks.
	tolerance = 16 << 20
	// idleRatio spaces out work that is not urgent: so many times its own cost.
	idleRatio = 50
)

// memoryWait is how long every CPU would need to use up headroom, at a speed.
func memoryWait(headroom, speed int64) time.Duration {
	perMicrosecond := min(int64(runtime.NumCPU())*speed, memoryBus) / 1000
	return time.Duration(min(headroom/perMicrosecond, longestWait.Microseconds())) * time.Microsecond
}

// fileID identifies a file.
type fileID struct{ dev, ino uint64 }

// memoryFiles are the sizes of the files that live in memory. They count whole,
// whether or not they are mapped.
type memoryFiles map[fileID]int64

func (m memoryFiles) add(st *unix.Stat_t) {
	if st.Blocks > 0 {
		m[fileID{uint64(st.Dev), st.Ino}] = st.Blocks * 512 //nolint:unconvert // Dev is 32 bits on macOS
	}
}

// footprint tracks the memory of a tree. Counting each shared page once means
// walking page tables, so that is done only when cheap bounds leave a doubt.
type footprint struct {
	atMost int64
	peak   int64

	// ceiling is the processes' memory at the last exact count, plus all that
	// they may have taken since.
	ceiling   int64
	counted   int64 // that count
	trusted   bool
	recountAt time.Time // no count for the peak's sake comes sooner
}

// distrust makes the next doubt end in an exact count, unless the last one still
// stands: a huge page can replace shared ones and show as a single small fault.
func (f *footprint) distrust() { f.trusted = f.trusted && f.ceiling == f.counted }

// grow notes a process's change between two samples.
func (f *footprint) grow(before, after sample) {
	f.ceiling += max(after.resident-before.resident, 0) + max(after.faulted-before.faulted, 0)
}

// update sets atMost, which is above limit only if the tree really is.
func (f *footprint) update(processes []*process, shared []int, limit int64) {
	files := memoryFiles{}
	for _, fd := range shared {
		var st unix.Stat_t
		if unix.Fstat(fd, &st) == nil {
			files.add(&st)
		}
	}
	var sum, largest, inFiles int64
	for _, p := range processes {
		p.addMemoryFiles(files)
		sum += p.resident
		largest = max(largest, p.resident)
	}
	for _, size := range files {
		inFiles += size
	}
	if f.trusted {
		sum = min(sum, f.ceiling)
	}
	atLeast := max(largest, inFiles)
	growth := sum + inFiles - f.atMost
	f.atMost = max(sum+inFiles, atLeast)
	f.peak = max(f.peak, atLeast)

	start := time.Now()
	mayBreach := f.atMost > limit
	mayPeak := f.atMost > f.peak+f.peak/8 && start.After(f.recountAt) && growth < (limit-f.atMost)/4
	if atLeast <= limit && (mayBreach || mayPeak) {
		f.counted = countOnce(processes, files)
		f.ceiling, f.trusted = f.counted, true
		f.atMost = f.ceiling + inFiles
		f.peak = max(f.peak, f.atMost)
		f.recountAt = start.Add(idleRatio * time.Since(start))
	}
}
