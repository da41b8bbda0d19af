//go:build vm

package vm

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
)

// builds holds each program once, however many guests take it.
var builds struct {
	sync.Mutex
	dir      string
	programs map[string]string
}

// Main is a TestMain for tests that boot guests.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "vm")
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	builds.dir, builds.programs = dir, map[string]string{}
	status := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// Release returns gosandbox for the kernel, as the Makefile builds it.
func Release(t testing.TB, k Kernel) string {
	t.Helper()
	return once(t, k, "release", func(dir string) *exec.Cmd {
		return exec.Command("make", "-C", "../..", "build", "BIN="+dir)
	}) + "/gosandbox"
}

// Build returns a static program for the kernel. args are those of go build.
func Build(t testing.TB, k Kernel, args ...string) string {
	t.Helper()
	return compile(t, k, []string{"build"}, args)
}

// BuildTest is Build for the tests of a package.
func BuildTest(t testing.TB, k Kernel, args ...string) string {
	t.Helper()
	return compile(t, k, []string{"test", "-c", "-vet=off"}, args)
}

func compile(t testing.TB, k Kernel, verb, args []string) string {
	t.Helper()
	return once(t, k, fmt.Sprint(verb, args), func(dir string) *exec.Cmd {
		flags := []string{"-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/program"}
		return exec.Command("go", slices.Concat(verb, flags, args)...)
	}) + "/program"
}

// once returns the directory that command has built into.
func once(t testing.TB, k Kernel, name string, command func(dir string) *exec.Cmd) string {
	t.Helper()
	builds.Lock()
	defer builds.Unlock()
	name += " " + k.Arch
	if builds.programs[name] == "" {
		dir, err := os.MkdirTemp(builds.dir, "")
		must(t, err)
		cmd := command(dir)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+k.Arch)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, output)
		}
		builds.programs[name] = dir
	}
	return builds.programs[name]
}
