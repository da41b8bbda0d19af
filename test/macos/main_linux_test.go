package macos

import (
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
	if err := rebuild(); err != nil {
		t.Fatal(err)
	}
}
