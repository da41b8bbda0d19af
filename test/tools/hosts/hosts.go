// Package hosts makes this machine stand in for others: an older Landlock, Docker, or both.
package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"gosandbox/test/rig"
)

// InDocker is the program that a package must give rig.Main to use Docker.
const InDocker = "gosandbox/test/tools/indocker"

// Host is a kind of machine. The zero value is this one.
type Host struct {
	ABI    int // the most that its Landlock offers
	Docker bool
}

func (h Host) String() string {
	name := map[bool]string{true: "docker", false: "plain"}[h.Docker]
	if h.ABI > 0 {
		name += fmt.Sprint("-abi", h.ABI)
	}
	return name
}

// capped builds the gosandbox whose ABI can be capped, unless it came prebuilt.
var capped = sync.OnceValues(func() (string, error) {
	dir := rig.Program("abicap")
	if _, err := os.Stat(filepath.Join(dir, "gosandbox")); err == nil {
		return dir, nil
	}
	return dir, rig.Build(dir, "abicap", "gosandbox/cmd/gosandbox")
})

// Gosandbox is the path of the host's gosandbox.
func (h Host) Gosandbox(b *rig.Box) string {
	b.Helper()
	if h.ABI == 0 {
		return rig.Program("gosandbox")
	}
	if testing.Short() {
		b.Skip("a capped ABI needs a second build")
	}
	dir, err := capped()
	b.Must(err)
	return filepath.Join(dir, "gosandbox")
}

// Command prepares a program to run on the host, unconfined, with the host's
// gosandbox on its PATH.
func (h Host) Command(b *rig.Box, args ...string) *exec.Cmd {
	b.Helper()
	if h.Docker {
		args = append([]string{rig.Program("indocker")}, args...)
	}
	cmd := b.Command(args[0], args[1:]...)
	cmd.Env = append(slices.Clone(cmd.Env), fmt.Sprint("GOSANDBOX_TEST_ABI=", h.ABI))
	for i, entry := range cmd.Env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok && h.ABI > 0 {
			cmd.Env[i] = "PATH=" + filepath.Dir(h.Gosandbox(b)) + ":" + path
		}
	}
	return cmd
}

// Sh runs a bash script there.
func (h Host) Sh(b *rig.Box, script string) rig.Result {
	b.Helper()
	return b.Start(h.Command(b, "bash", "-c", script))()
}

// Each runs f in parallel on each host, as each user.
func Each(t *testing.T, list []Host, f func(Host, *rig.Box)) {
	t.Helper()
	t.Parallel()
	for _, h := range list {
		t.Run(h.String(), func(t *testing.T) { rig.Each(t, func(b *rig.Box) { f(h, b) }) })
	}
}
