package spec

import "errors"

// Problem is an error that the user can do something about.
type Problem struct {
	Cause  string // the item and what is wrong with it
	Remedy string // what to do; may be empty
	Status int    // the exit status; zero means StatusFailure
}

// The exit statuses that are gosandbox's own.
const (
	StatusTimeout       = 124
	StatusFailure       = 125
	StatusNotExecutable = 126
	StatusNotFound      = 127
	StatusLimit         = 137
)

func (p *Problem) Error() string { return p.Cause }

// RemedyOf is the remedy of the Problem in err, or "".
func RemedyOf(err error) string {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Remedy
	}
	return ""
}
