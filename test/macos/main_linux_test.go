package macos

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "gosandbox/test/macos/sandbox-exec") }

var rebuild = sync.OnceValue(func() error {
	return rig.Build(filepath.Dir(rig.Program("gosandbox")), "seatbelt", "gosandbox/cmd/gosandbox")
})

// needLauncher replaces the Linux binary that rig has built.
func needLauncher(t *testing.T) {
	if os.Getenv("GOSANDBOX_TEST_BIN") != "" {
		t.Skip("the prebuilt binary is the one for Linux")
	}
	if err := rebuild(); err != nil {
		t.Fatal(err)
	}
}
