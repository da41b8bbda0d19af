package macos

import (
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func needLauncher(*testing.T) {}
