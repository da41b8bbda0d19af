package memory

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The columns of /proc/PID/stat that are used, counted from the state.
const (
	statState      = 0
	statParent     = 1
	statFlags      = 6
	statFaults     = 7
	statChildUser  = 13
	statChildSys   = 14
	statThreads    = 17
	statVirtualLen = 20
)

const statTick = 10 * time.Millisecond // USER_HZ

// stat is the columns of /proc/PID/stat after the command's name.
type stat [][]byte

func readStat(dir string) stat {
	text := readFile(dir + "/stat")
	return bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
}

func (s stat) number(column int) int64 {
	if column >= len(s) {
		return 0
	}
	return leadingNumber(s[column])
}

func (s stat) inState(state byte) bool { return len(s) > 0 && s[statState][0] == state }

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// threadDirs lists the /proc directories of a process's threads.
func threadDirs(pid int) []string {
	tasks := procDir(pid) + "/task/"
	dirs := listDir(tasks)
	for i, tid := range dirs {
		dirs[i] = tasks + tid
	}
	return dirs
}

// read samples the process from files that stay readable if it is not dumpable.
func (p *process) read(withMemory bool) sample {
	p.dir = procDir(p.pid)
	st := readStat(p.dir)
	s := sample{
		tasks:    int(st.number(statThreads)),
		childCPU: time.Duration(st.number(statChildUser)+st.number(statChildSys)) * statTick,
		faulted:  st.number(statFaults) * int64(os.Getpagesize()),
	}
	if !withMemory {
		return s
	}
	if st.inState('Z') && s.tasks > 1 {
		// The first thread has ended, and shows neither memory nor descriptors.
		for _, dir := range threadDirs(p.pid) {
			if dir != p.dir+"/task/"+strconv.Itoa(p.pid) {
				p.dir = dir
				break
			}
		}
	}
	s.resident = p.readResident()
	p.searchDue = p.searchDue || time.Since(p.ranAt) < clockLag || p.ranAt.After(p.searchedAt)
	return s
}

func (p *process) readResident() int64 {
	status := readFile(p.dir + "/status")
	p.unshared = sumKiB(status, "VmPTE:", "HugetlbPages:")
	return p.unshared + sumKiB(status, "RssAnon:", "RssShmem:", "VmSwap:")
}

// cpuClock is the CPU time of a live or zombie process.
func cpuClock(pid int) (clock time.Duration, exists bool) {
	const schedulerClock = 2 // CPUCLOCK_SCHED
	var ts unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &ts)
	return time.Duration(ts.Nano()), err == nil
}

// newestPid changes whenever any task is created.
func newestPid() (pid int, known bool) {
	pid = int(leadingNumber(readFile("/proc/sys/kernel/ns_last_pid")))
	return pid, pid > 0
}

// hostTasks counts every task on the host.
func hostTasks() (int, bool) {
	_, total, ok := bytes.Cut(readFile("/proc/loadavg"), []byte("/"))
	return int(leadingNumber(total)), ok
}

// wakePromptly asks for a time slice that fits one check and is shorter than the
// default. From Linux 6.12 this thread then runs as soon as it wakes, even if the
// tree keeps every CPU busy.
func wakePromptly() {
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime = uint64(time.Millisecond)
		_ = unix.SchedSetAttr(0, attr, 0) // without it the watch is merely later
	}
}
