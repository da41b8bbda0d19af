//go:build !seatbelt

package launch

import "gosandbox/internal/learn"

// Learn runs a trusted command with everything open, and records in lesson what
// it used beyond the request's policy.
func Learn(r Request, lesson *learn.Lesson) (Result, error) {
	s, err := newSupervisor(r.ahead)
	if err != nil {
		return Result{}, err
	}
	r.Spec = lesson.Open()
	c := &call{Request: r}
	c.lesson = lesson
	return s.run(c)
}
