package memory

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// inspection is empty: the kernel's footprint already charges each page once.
type inspection struct{}

// rusageInfo is struct rusage_info_v1. Its times are in Mach ticks.
type rusageInfo struct {
	_                      [16]byte
	user, system           uint64
	_                      [5]uint64
	footprint              uint64
	_                      [2]uint64
	childUser, childSystem uint64
	_                      [4]uint64
}

// taskInfo is struct proc_taskinfo.
type taskInfo struct {
	_       [6]uint64
	_       [9]int32
	threads int32
	_       [2]int32
}

func procInfo(call, pid, flavour int, into unsafe.Pointer, size uintptr) bool {
	_, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, uintptr(call), uintptr(pid), uintptr(flavour), 0, uintptr(into), size)
	return errno == 0
}

func readRusage(pid int) (r rusageInfo, exists bool) {
	const callRusage, version = 9, 1
	exists = procInfo(callRusage, pid, version, unsafe.Pointer(&r), 0)
	return r, exists
}

func machTime(ticks uint64) time.Duration {
	perSecond, err := unix.SysctlUint64("hw.tbfrequency")
	if err != nil {
		perSecond = 24e6 // Apple silicon's
	}
	return time.Duration(float64(ticks) / float64(perSecond) * float64(time.Second))
}

func cpuClock(pid int) (clock time.Duration, exists bool) {
	r, exists := readRusage(pid)
	return machTime(r.user + r.system), exists
}

func (p *process) read(bool) sample {
	const callPidInfo, flavourTask = 2, 4
	task := taskInfo{threads: 1} // a zombie has no task
	procInfo(callPidInfo, p.pid, flavourTask, unsafe.Pointer(&task), unsafe.Sizeof(task))
	r, _ := readRusage(p.pid)
	return sample{tasks: int(task.threads), childCPU: machTime(r.childUser + r.childSystem), resident: int64(r.footprint)}
}

func (p *process) addMemoryFiles(memoryFiles) {}
func (inspection) awaitsSearch() bool         { return false }

// sentry has no counter to read here, so an idle tree is checked in full.
type sentry struct{}

func newSentry() sentry                            { return sentry{} }
func (sentry) allocated() (size int64, known bool) { return 0, false }
func (sentry) sleep(time.Duration) bool            { return false }
func (sentry) dismiss()                            {}
func (sentry) close()                              {}

func countOnce(processes []*process, _ memoryFiles) (total int64) {
	for _, p := range processes {
		total += p.resident
	}
	return total
}

func newestPid() (pid int, known bool) { return 0, false }

// hostTasks counts processes, as RLIMIT_NPROC does here.
func hostTasks() (int, bool) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	return len(all), err == nil
}

func wakePromptly() {}
