package env

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const wipeChild = "GOSANDBOX_TEST_WIPE"

func TestWipe(t *testing.T) {
	if os.Getenv(wipeChild) != "" {
		checkWipe(t)
		return
	}
	// os/exec would tidy these away.
	environ := []string{"KEY=secret", "KEY=second", "", "junk", "=odd", wipeChild + "=1", "BIG=" + strings.Repeat("x", 1<<16), "KEY=last"}
	for _, tail := range [][]string{nil, {"", ""}} {
		args := append([]string{os.Args[0], "-test.run=^TestWipe$"}, tail...)
		child, err := os.StartProcess(args[0], args, &os.ProcAttr{Env: environ, Files: []*os.File{nil, nil, os.Stderr}})
		if err != nil {
			t.Fatal(err)
		}
		if state, err := child.Wait(); err != nil || !state.Success() {
			t.Errorf("with arguments %q: %v, %v", tail, state, err)
		}
	}
}

func checkWipe(t *testing.T) {
	shown := func(name string) string {
		text, err := os.ReadFile("/proc/self/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Trim(string(text), "\x00")
	}
	kept, before, command := os.Environ(), shown("environ"), shown("cmdline")
	Wipe()
	if !strings.Contains(before, "secret") || shown("environ") != "" || len(os.Environ()) != 0 {
		t.Errorf("left %.80q", shown("environ"))
	}
	if !slices.Contains(kept, "KEY=secret") || shown("cmdline") != command {
		t.Error("more than the block was wiped")
	}
}
