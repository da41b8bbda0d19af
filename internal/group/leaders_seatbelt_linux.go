//go:build seatbelt

package group

import (
	"bytes"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file lets the macOS launcher be tested on Linux.

const residentUnit = 1 << 10

func waitid(pid, options int) (change, error) {
	var info struct {
		_      [2]int32
		code   int32
		_      [3]int32
		status int32
		_      [25]int32
	}
	err := unix.Waitid(unix.P_PID, pid, (*unix.Siginfo)(unsafe.Pointer(&info)), options, nil)
	return change{info.code, info.status}, err
}

func followersOf(leader int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, _ := strconv.Atoi(e.Name())
		if group, _ := unix.Getpgid(pid); pid == 0 || pid == leader || group != leader {
			continue
		}
		if stat, err := os.ReadFile("/proc/" + e.Name() + "/stat"); err == nil && !bytes.Contains(stat, []byte(") Z ")) {
			pids = append(pids, pid)
		}
	}
	return pids
}
