package group

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// residentUnit is that of ru_maxrss, in bytes.
const residentUnit = 1

func waitid(pid, options int) (change, error) {
	const byPid = 1
	var info struct {
		_      [2]int32
		code   int32
		_      [2]int32
		status int32
		_      [10]int64
	}
	if _, _, errno := libc(waitidAddress, byPid, uintptr(pid), uintptr(unsafe.Pointer(&info)), uintptr(options), 0, 0); errno != 0 {
		return change{}, errno
	}
	return change{info.code, info.status}, nil
}

// followersOf lists the live processes of a group, other than its leader.
func followersOf(leader int) (pids []int) {
	const zombie = 5
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", leader)
	for _, p := range all {
		if pid := int(p.Proc.P_pid); pid != leader && p.Proc.P_stat != zombie {
			pids = append(pids, pid)
		}
	}
	return pids
}
