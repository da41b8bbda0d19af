package launch

import (
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/group"
	"gosandbox/internal/spec"
)

// Result is how a run ended.
type Result struct {
	Code   int         // our exit status
	Signal unix.Signal // that killed the command, if one did
	Lines  []string    // for the user: the limit that ended it, for one

	// Explanation is what --explain found, ready to print.
	Explanation string

	HadTerminal bool
}

// Reraise ends this process by SIGINT if that is how the command ended.
func (r Result) Reraise() {
	if r.Code == killedBy(unix.SIGINT) && r.Signal == unix.SIGINT {
		group.Interrupt(r.HadTerminal)
	}
}

func killedBy(sig unix.Signal) int { return 128 + int(sig) }

func resultOf(status unix.WaitStatus) Result {
	if status.Signaled() {
		return Result{Code: killedBy(status.Signal()), Signal: status.Signal()}
	}
	return Result{Code: status.ExitStatus()}
}

// StatusOf is the exit status for an error.
func StatusOf(err error) int {
	if p, ok := errors.AsType[*spec.Problem](err); ok && p.Status != 0 {
		return p.Status
	}
	return spec.StatusFailure
}

// The lines of --status-fd.
type (
	startEvent struct {
		Event string `json:"event"`
		Pid   int    `json:"pid"`
	}
	exitEvent struct {
		Event      string  `json:"event"`
		Code       int     `json:"code"`
		Signal     int     `json:"signal,omitempty"`
		Limit      string  `json:"limit,omitempty"`
		Error      string  `json:"error,omitempty"`
		Wall       float64 `json:"wall_seconds"`
		CPU        float64 `json:"cpu_seconds"`
		PeakMemory int64   `json:"peak_memory_bytes"`
		MemoryBy   string  `json:"memory_by,omitempty"`
	}
)

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

// report writes one event. A reader that has gone does not end the run.
func report[E comparable](fd int, event E) {
	if fd < 0 {
		return
	}
	if line, err := json.Marshal(event); err == nil {
		_ = writeAll(fd, append(line, '\n'))
	}
}

// writeAll writes to a descriptor of the caller's, which may be non-blocking.
func writeAll(fd int, data []byte) error {
	for len(data) > 0 {
		switch n, err := unix.Write(fd, data); err {
		case nil:
			data = data[n:]
		case unix.EAGAIN:
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
		case unix.EINTR:
		default:
			return err
		}
	}
	return nil
}
