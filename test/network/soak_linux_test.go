//go:build soak

package network

import (
	"time"

	"gosandbox/test/rig"
)

func init() {
	raceRounds, churnRounds, rig.Patience = 100_000, 100_000, 20*time.Minute
	allHosts = append(allHosts, host{ABI: 6}, host{ABI: 2, Docker: true})
}
