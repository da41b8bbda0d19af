package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// State is a process's letter, as ps shows it, and "" once it has been reaped.
func State(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ESRCH) {
		return ""
	} else if err != nil {
		panic(err) // it must not pass for a death
	}
	return string(bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])[0])
}
