//go:build !linux || seatbelt

package launch

import (
	"gosandbox/internal/learn"
	"gosandbox/internal/spec"
)

// Learn needs to see a command's system calls, which only Linux shows us.
func Learn(Request, *learn.Lesson) (Result, error) {
	return Result{}, &spec.Problem{Cause: "learn works only on Linux", Remedy: "learn the profile there, or start from a built-in one: gosandbox profile list"}
}
