package launch

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/group"
	"gosandbox/internal/spec"
)

// Hold opens a call that others join, and ends it when its driver ends. With no
// driver it gives announce the handle, and holds until stdin closes.
func Hold(r Request, announce func(handle string) error) (Result, error) {
	// A member's fork keeps its processor, and the timer that rescues a stopped one needs another.
	if runtime.GOMAXPROCS(0) < 2 {
		runtime.GOMAXPROCS(2)
	}
	s, err := newSupervisor(r.ahead)
	if err != nil {
		return Result{}, err
	}
	r.Spec.Env = r.Spec.Env.Pin(r.Caller.Env)
	h := &holder{call: &call{Request: r}}
	if err := h.open(s); err != nil {
		return h.abandon(err)
	}
	var status unix.WaitStatus
	finish := func() bool { return false }
	if len(r.Spec.Command) == 0 {
		status, err = h.holdAlone(announce)
	} else {
		attendant := group.Attend()
		status, err = h.drive(attendant)
		finish = attendant.Finish
	}
	if err != nil {
		return h.abandon(err)
	}
	h.shut()
	hadTerminal := finish()
	result := h.close(status)
	result.HadTerminal = hadTerminal
	return result, nil
}

// holder starts each member itself, on its joiner's behalf. It is then their
// ancestor, which reaping and Yama ask for, and a join has nothing to set up.
type holder struct {
	*call
	door *door
	fds  []spec.PassFD // which every member gets

	mu      sync.Mutex
	closed  bool
	members sync.WaitGroup // whose joiners have not had their answer
}

func (h *holder) open(s *supervisor) (err error) {
	if err := s.open(h.call); err != nil {
		return err
	}
	if err := h.vet(); err != nil {
		return err
	}
	for _, fd := range h.Spec.PassFDs { // copies, as we let go of our own streams
		if fd.From, err = unix.FcntlInt(uintptr(fd.From), unix.F_DUPFD_CLOEXEC, 0); err != nil {
			return fmt.Errorf("cannot pass descriptor %d: %w", fd.To, err)
		}
		h.fds = append(h.fds, fd)
	}
	if h.door, err = openDoor(h.call); err != nil {
		return err
	}
	s.reaper.Background()
	return nil
}

// admitAll starts letting members in.
func (h *holder) admitAll(pid int) {
	report(h.Spec.StatusFD, startEvent{"start", pid})
	h.watch()
	go h.door.serve(h.admit)
}

// drive runs the driver, unconfined, to its end.
func (h *holder) drive(attendant *group.Attendant) (unix.WaitStatus, error) {
	env := slices.DeleteFunc(slices.Clone(h.Caller.Env), func(entry string) bool {
		return strings.HasPrefix(entry, spec.CallVar+"=") || strings.HasPrefix(entry, spec.SpecVar+"=")
	})
	// The reaper must go on, to tell the joiners that their members have stopped too.
	stopped := func(sig unix.Signal) { go attendant.Stopped(sig) }
	driver, err := h.startDriver(h.Spec.Program, append(env, spec.CallVar+"="+h.door.handle), stopped)
	if err != nil {
		return 0, err
	}
	job := h.job(driver)
	toGroup := job.Signal
	// The driver's children are its own affair, so they get only what a terminal
	// would have sent them.
	job.Signal = func(sig unix.Signal) {
		switch sig {
		case unix.SIGTERM, unix.SIGKILL, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM:
			if h.heed(sig); !driver.Ended() {
				_ = unix.Kill(driver.Pid, sig)
			}
		default:
			toGroup(sig)
		}
	}
	h.also = job.Signal
	attendant.Follow(job)
	release([]spec.PassFD{{From: unix.Stdin}, {From: unix.Stdout}}, h.Spec.StatusFD)
	h.admitAll(driver.Pid)
	return h.reaper.Wait(driver), nil
}

// holdAlone holds until stdin closes, a signal comes or a limit ends the call.
func (h *holder) holdAlone(announce func(string) error) (unix.WaitStatus, error) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGTERM, unix.SIGINT, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM)
	if !signal.Ignored(unix.SIGHUP) { // as under nohup
		signal.Notify(ended, unix.SIGHUP)
	}
	end := func() {
		select {
		case ended <- unix.Signal(0):
		default:
		}
	}
	h.also = func(unix.Signal) { end() }
	h.admitAll(unix.Getpid())
	if err := announce(h.door.handle); err != nil {
		return 0, err
	}
	release([]spec.PassFD{{From: unix.Stdout}}, h.Spec.StatusFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		end()
	}()
	sig := (<-ended).(unix.Signal)
	h.heed(sig)
	return unix.WaitStatus(sig), nil // that of a process which it killed
}

// shut ends the call: nobody else gets in, and those who did are killed and told.
func (h *holder) shut() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.door.close()
	if h.timedOut() {
		h.members.Wait() // they have their grace, however soon the driver went
	}
	if !h.lingers() {
		h.tree.End()
		h.members.Wait() // while the timeout still runs, as they deliver their output
	}
	h.stop()
}
