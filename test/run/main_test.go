// Package run tests what every run does: its status, environment, descriptors,
// signals, terminal and teardown.
package run

import (
	"strconv"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// pidsIn waits until a file holds n lines, and returns them as process ids.
func pidsIn(b *rig.Box, file string, n int) (pids []int) {
	b.Helper()
	b.Eventually(file+" is complete", func() bool { return strings.Count(b.Read(file), "\n") >= n })
	for word := range strings.FieldsSeq(b.Read(file)) {
		pid, err := strconv.Atoi(word)
		b.Must(err)
		pids = append(pids, pid)
	}
	return pids
}
