package launch

import (
	"gosandbox/internal/answer"
	"gosandbox/internal/spec"
)

// observation is the state of --explain.
type observation struct{}

// observe prepares to watch a command that will get fds.
func (c *call) observe([]spec.PassFD) error {
	if c.Spec.Explain {
		return &spec.Problem{Cause: "--explain is not supported"}
	}
	return nil
}

// observer is what watches the call's denials, if anything does.
func (c *call) observer() answer.Observer { return nil }

// explanation is the list of what was denied.
func (c *call) explanation() string { return "" }
