package launch

import (
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gosandbox/internal/group"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// Joiner is a request to run a command as a member of a call.
type Joiner struct {
	Args   []string
	Caller spec.Caller
	Say    func(line string)
	// DryRun is given the member's policy, if that is all that was asked for.
	DryRun func(*spec.Spec) error
}

// Join runs a command in the held call that the arguments or the environment
// name, or else in the run that we are inside.
func Join(j Joiner) (Result, error) {
	parent := unix.Getppid()
	handle, fds, err := spec.JoinHandle(j.Args, j.Caller)
	if err == nil {
		err = inheritedFDs(fds)
	}
	if err != nil {
		return Result{}, err
	}
	if handle == "" {
		return joinRun(j)
	}
	request := &joinMessage{Args: j.Args, Caller: j.Caller, Inherit: bequest()}
	request.FDs = slices.Compact(slices.Sorted(slices.Values(append(fds, unix.Stdin, unix.Stdout, unix.Stderr))))
	conn := &wire.Conn[joinMessage, holdMessage]{}
	if conn.FD, err = knock(handle); err != nil {
		return Result{}, err
	}
	attendant := group.Attend() // before there can be a member
	// A holder that hangs up may have said why.
	if err := conn.Send(request, request.FDs...); err != nil && err != unix.EPIPE {
		return Result{}, fmt.Errorf("cannot join the call: %w", err)
	}
	return j.follow(conn, attendant, request.FDs, parent)
}

// follow stands in for the member until the holder says how it ended.
func (j Joiner) follow(conn *wire.Conn[joinMessage, holdMessage], attendant *group.Attendant, fds []int, parent int) (Result, error) {
	var resumes atomic.Int64
	forward := func(sig unix.Signal) {
		if sig == unix.SIGCONT {
			resumes.Add(1)
		}
		_ = conn.Send(&joinMessage{Signal: sig})
	}
	for started := false; ; {
		m, err := conn.Receive()
		switch {
		case err != nil && !started:
			return Result{}, noCall(err)
		case err != nil: // the holder was killed, and the member with it
			m = &holdMessage{Result: &Result{Code: killedBy(unix.SIGKILL), Signal: unix.SIGKILL}}
			fallthrough
		case m.Result != nil:
			m.Result.HadTerminal = attendant.Finish()
			return *m.Result, nil
		case m.Problem != nil:
			return Result{}, m.Problem
		case m.DryRun != nil:
			return Result{}, j.DryRun(m.DryRun)
		case m.Started != nil:
			started = true
			attendant.Follow(group.Job{Group: m.Started.Group, Signal: forward})
			var given []spec.PassFD
			for _, fd := range fds {
				given = append(given, spec.PassFD{From: fd})
			}
			if release(given, -1); m.Started.DieWithParent {
				go hangUpWithParent(conn.FD, parent)
			}
		case m.Stopped == nil:
			j.Say(m.Say)
		case m.Stopped.Resumes == resumes.Load():
			attendant.Stopped(m.Stopped.Signal)
		}
	}
}

// hangUpWithParent has the holder kill the member once our parent has ended.
func hangUpWithParent(fd, parent int) {
	if wait, err := group.WatchParent(); err == nil && unix.Getppid() == parent {
		wait()
	}
	_ = unix.Shutdown(fd, unix.SHUT_WR)
}

func noCall(err error) error {
	return &spec.Problem{
		Cause:  "cannot join the call: it has ended, or is another user's (" + err.Error() + ")",
		Remedy: "join while its call-hold runs, as the same user",
	}
}
