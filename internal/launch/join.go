package launch

import (
	"slices"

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
	attendant := group.Attend()
	if err := conn.Send(request, request.FDs...); err != nil {
		return Result{}, noCall(err)
	}
	return j.follow(conn, attendant, request.FDs)
}

// follow stands in for the member until the holder says how it ended.
func (j Joiner) follow(conn *wire.Conn[joinMessage, holdMessage], attendant *group.Attendant, fds []int) (Result, error) {
	var early unix.Signal // a stop that came before the start was announced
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
		case m.Say != "":
			j.Say(m.Say)
		case m.Group != 0:
			started = true
			attendant.Follow(group.Job{Group: m.Group, Signal: func(sig unix.Signal) { _ = conn.Send(&joinMessage{Signal: sig}) }})
			var given []spec.PassFD
			for _, fd := range fds {
				given = append(given, spec.PassFD{From: fd})
			}
			if release(given, -1); early != 0 {
				attendant.Stopped(early)
			}
		case started:
			attendant.Stopped(m.Stopped)
		default:
			early = m.Stopped
		}
	}
}

func noCall(err error) error {
	return &spec.Problem{
		Cause:  "cannot join the call: it has ended, or is another user's (" + err.Error() + ")",
		Remedy: "join while its call-hold runs, as the same user",
	}
}
