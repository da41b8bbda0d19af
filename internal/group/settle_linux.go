package group

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Settle waits a moment for a group, and the processes of s if that is not nil,
// to stop. A launcher among them may need our help to stop its command; if we
// stopped first, it would finish stopping just as the job was continued.
func Settle(group int, s *Scope) {
	awaited := func(pid int) bool {
		its, _ := unix.Getpgid(pid)
		return (its == group || s != nil && s.Holds(pid)) && running(pid)
	}
	for began := time.Now(); time.Since(began) < time.Second && slices.ContainsFunc(allPids(), awaited); {
		time.Sleep(2 * time.Millisecond)
	}
}

func running(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	return err == nil && !strings.HasPrefix(afterName, " T") && !strings.HasPrefix(afterName, " Z")
}
