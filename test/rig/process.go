package rig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Running reports whether a process exists, and is no zombie.
func Running(pid int) bool { return !slices.Contains([]string{"", "Z", "X"}, State(pid)) }

// AwaitLines waits until a file holds at least n whole lines, and returns its text.
func (b *Box) AwaitLines(name string, n int) (text string) {
	b.Helper()
	b.Eventually(fmt.Sprintf("%s has line %d", name, n), func() bool {
		if b.Exists(name) {
			text = b.Read(name)
		}
		return strings.Count(text, "\n") >= n
	})
	return text
}

// Pids waits for so many lines of process ids. Each is safe to signal: none
// stands for a group or for everybody.
func (b *Box) Pids(name string, lines int) (pids []int) {
	b.Helper()
	for word := range strings.FieldsSeq(b.AwaitLines(name, lines)) {
		pid, err := strconv.Atoi(word)
		if err != nil || pid <= 1 {
			b.Fatalf("%s holds %q", name, word)
		}
		pids = append(pids, pid)
	}
	return pids
}

// Pid is Pids for one.
func (b *Box) Pid(name string) int {
	b.Helper()
	return b.Pids(name, 1)[0]
}
