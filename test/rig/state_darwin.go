package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
)

// State is a process's letter, as ps shows it, and "" once it has been reaped.
func State(pid int) string {
	out, err := exec.Command("/bin/ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) == 0 {
		return ""
	} else if err != nil {
		panic(err) // it must not pass for a death
	}
	return string(bytes.TrimSpace(out)[:1])
}
