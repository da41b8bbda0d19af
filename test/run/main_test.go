// Package run tests what every run does: its status, environment, descriptors,
// signals, terminal and teardown.
package run

import (
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
