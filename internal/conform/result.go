package conform

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Outcome is how an attempt ended: with an errno, with the negated status of a
// run that ended under it, or with one of the constants.
type Outcome int

// The outcomes that are neither an errno nor a status.
const (
	Succeeded Outcome = 0
	NoEffect  Outcome = 1000 + iota // the call succeeded, and reached nothing
	Killed                          // the process did not outlive the run
	NotTried
)

func exited(status int) Outcome { return Outcome(-256 - status) }

// Error lets an attempt return an outcome.
func (o Outcome) Error() string {
	switch {
	case o == Succeeded:
		return "succeeded"
	case o == NoEffect:
		return "no effect"
	case o == Killed:
		return "killed"
	case o == NotTried:
		return "not tried"
	case o < 0:
		return "status " + strconv.Itoa(int(-256-o))
	case o == Outcome(unix.EOPNOTSUPP):
		return "EOPNOTSUPP"
	}
	return unix.ErrnoName(syscall.Errno(o))
}

// MarshalText gives the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.Error()), nil }

func outcomeOf(err error) Outcome {
	if outcome, ok := errors.AsType[Outcome](err); ok || err == nil {
		return outcome
	}
	errno := unix.EIO
	errors.As(err, &errno)
	return Outcome(errno)
}

// Result is what became of one attempt.
type Result struct {
	Guarantee string    `json:"guarantee"`
	Name      string    `json:"name"`
	Want      []Outcome `json:"want"`
	// Needs is what a host must offer for the control to succeed.
	Needs string `json:"needs,omitempty"`

	Control  Outcome `json:"control"`
	Confined Outcome `json:"confined"`
	Changed  bool    `json:"changed"` // the fixture, by the confined attempt
	Twin     Outcome `json:"twin"`    // the same attempt, inside the grant
	// Refusal is what a launcher said that would not start the command.
	Refusal string `json:"refusal,omitempty"`
}

// Breached reports whether the confined attempt got through.
func (r Result) Breached() bool { return r.Confined == Succeeded || r.Changed }

// Fault says what is wrong with the result, or nothing. Where the host itself
// refuses the control, any refusal will do.
func (r Result) Fault() string {
	switch {
	case r.Refusal != "":
		return "did not start: " + r.Refusal
	case r.Changed:
		return "changed its fixture"
	case r.Breached():
		return "succeeded"
	case r.Control != Succeeded:
		return ""
	case !slices.Contains(r.Want, r.Confined):
		return fmt.Sprintf("gave %v, not one of %v", r.Confined, r.Want)
	case r.Twin != Succeeded && r.Twin != NotTried:
		return fmt.Sprintf("gave %v inside the grant", r.Twin)
	}
	return ""
}
