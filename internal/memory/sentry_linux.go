package memory

import (
	"bytes"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sentry stands in for the watch while a tree is idle: it sleeps, and reads how
// much the host has allocated. Its system calls are raw and it sleeps in Go's
// poller, because anything else wakes the runtime's monitor too, and that
// doubles the cost.
type sentry struct {
	vmstat int
	buf    []byte
	timer  *os.File
}

// newSentry cannot fail: without its files, the total is unknown or sleep fails.
func newSentry() sentry {
	vmstat, _ := unix.Open("/proc/vmstat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	timer, _ := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return sentry{vmstat, make([]byte, 4096), os.NewFile(uintptr(timer), "timer")}
}

// allocated is the total since boot. Free memory would not do: it hides a rise
// behind another program's fall, and behind the hundreds of megabytes that the
// CPUs keep at hand.
func (s *sentry) allocated() (size int64, known bool) {
	const key = "\npgalloc_" // a line for each zone
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(s.vmstat), uintptr(unsafe.Pointer(&s.buf[0])), uintptr(len(s.buf)), 0, 0, 0)
	if errno != 0 {
		return 0, false
	}
	rest := s.buf[:n]
	for {
		_, zone, found := bytes.Cut(rest, []byte(key))
		if !found {
			break
		}
		_, rest, _ = bytes.Cut(zone, []byte(" "))
		size += leadingNumber(rest) * int64(os.Getpagesize())
	}
	known = size > 0 && bytes.Count(rest, []byte("\n")) > 1 // another counter follows the last zone
	// The kernel formats only as much as is asked for, so ask for little more.
	s.buf = s.buf[:cap(s.buf)]
	if known {
		s.buf = s.buf[:min(int(n)-len(rest)+128, len(s.buf))]
	}
	return size, known
}

// sleep reports whether it slept to the end.
func (s *sentry) sleep(d time.Duration) bool {
	conn, err := s.timer.SyscallConn()
	if err != nil {
		return false
	}
	var errno unix.Errno
	armed, when := false, unix.ItimerSpec{Value: unix.NsecToTimespec(max(d, time.Millisecond).Nanoseconds())}
	err = conn.Read(func(fd uintptr) (done bool) {
		if armed {
			return true
		}
		armed = true
		_, _, errno = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
		return errno != 0
	})
	return err == nil && errno == 0
}

// dismiss ends a sleep in another goroutine, and fails every later one.
func (s *sentry) dismiss() { _ = s.timer.Close() }

func (s *sentry) close() { closeFD(s.vmstat) }
