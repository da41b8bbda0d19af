//go:build darwin || seatbelt

package main

import (
	"os"

	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

// sandbox-exec runs us again, to become the command. That happens here because
// initialisers run on the main thread, which alone may lower the stack's limit.
func init() {
	if len(os.Args) != 3 || os.Args[1] != launch.EnterWord {
		return
	}
	if err := launch.Enter(os.Args[2]); err != nil {
		complain(err)
		os.Exit(spec.StatusFailure)
	}
	os.Exit(0)
}
