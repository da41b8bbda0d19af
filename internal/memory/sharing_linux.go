package memory

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// inspection is what is kept about a process to count its memory.
type inspection struct {
	dir      string // in /proc, of a thread that is alive
	unshared int64  // the part of resident that smaps leaves out

	memfds     []string // in /proc
	searchDue  bool     // it has run since its descriptors were searched
	searchedAt time.Time
	searchGap  time.Duration
}

func (p *process) awaitsSearch() bool { return p.searchDue }

// addMemoryFiles adds the memfds that the process holds open.
func (p *process) addMemoryFiles(files memoryFiles) {
	// Known memfds are measured every time, but the search for new ones is spaced out.
	const leastGap, gapPerDescriptor = 5 * time.Millisecond, 30 * time.Microsecond
	if now := time.Now(); p.searchDue && now.Sub(p.searchedAt) > p.searchGap {
		names := listDir(p.dir + "/fd")
		p.memfds = p.memfds[:0]
		for _, name := range names {
			if path := p.dir + "/fd/" + name; isMemfd(path) {
				p.memfds = append(p.memfds, path)
			}
		}
		p.searchDue, p.searchedAt = false, now
		p.searchGap = leastGap + time.Duration(len(names))*gapPerDescriptor
	}
	for _, path := range p.memfds {
		var st unix.Stat_t
		if isMemfd(path) && unix.Stat(path, &st) == nil && isMemfd(path) { // the number may be reused
			files.add(&st)
		}
	}
}

func isMemfd(link string) bool {
	const prefix = "/memfd:"
	var target [len(prefix)]byte
	_, err := unix.Readlink(link, target[:])
	return err == nil && string(target[:]) == prefix
}

// countOnce is the memory of the processes with each page counted once, less
// the pages of files.
func countOnce(processes []*process, files memoryFiles) (total int64) {
	shares := make([]int64, len(processes))
	for i, p := range processes {
		if p.resident > 0 && !p.borrowsMemory() {
			shares[i] = p.share(files)
		}
	}
	// One that ended meanwhile has left its share to those that were read later.
	for i, p := range processes {
		if shares[i] > 0 {
			total += min(shares[i], p.readResident())
		}
	}
	return total
}

// share is the process's proportional share of the pages that it maps. A process
// that hides its mappings is charged for all of them.
func (p *process) share(files memoryFiles) int64 {
	rollup := readFile(p.dir + "/smaps_rollup")
	if rollup == nil {
		return p.resident
	}
	shared := sumKiB(rollup, "Pss_Shmem:")
	if shared > 0 && len(files) > 0 {
		shared = sharedOutside(readFile(p.dir+"/smaps"), files, shared)
	}
	return p.unshared + shared + sumKiB(rollup, "Pss_Anon:", "SwapPss:")
}

// sharedOutside takes from shared the pages of files that smaps shows as mapped.
func sharedOutside(smaps []byte, files memoryFiles, shared int64) int64 {
	for mapping := range bytes.SplitSeq(smaps, []byte("\nVmFlags:")) {
		head, facts, _ := bytes.Cut(mapping, []byte("\nSize:"))
		var span, access, offset string
		var major, minor uint32
		var inode uint64
		_, err := fmt.Sscanf(string(head[bytes.LastIndexByte(head, '\n')+1:]), "%s %s %s %x:%x %d",
			&span, &access, &offset, &major, &minor, &inode)
		if _, counted := files[fileID{unix.Mkdev(major, minor), inode}]; err == nil && counted {
			shared -= max(sumKiB(facts, "Pss:")-sumKiB(facts, "Anonymous:"), 0)
		}
	}
	return max(shared, 0)
}

// borrowsMemory reports whether the process runs in its parent's address space,
// as between vfork and exec. Both then show every page as their own.
func (p *process) borrowsMemory() bool {
	const (
		forkedWithoutExec = 0x40 // PF_FORKNOEXEC
		compareVM         = 1    // KCMP_VM
	)
	st := readStat(p.dir)
	if st.number(statFlags)&forkedWithoutExec == 0 {
		return false
	}
	parent := int(st.number(statParent))
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(p.pid), uintptr(parent), compareVM, 0, 0, 0)
	if errno == 0 {
		return order == 0
	}
	// Docker refuses kcmp. A parent in vfork has a thread in uninterruptible sleep.
	return slices.ContainsFunc(threadDirs(parent), func(dir string) bool {
		thread := readStat(dir)
		return thread.inState('D') && thread.number(statVirtualLen) == st.number(statVirtualLen)
	}) || readStat(p.dir).number(statFlags)&forkedWithoutExec == 0
}
