//go:build soak

package network

import (
	"time"

	"gosandbox/test/rig"
)

func init() {
	raceRounds, churnRounds, rig.Patience = 100_000, 100_000, 10*time.Minute
}
