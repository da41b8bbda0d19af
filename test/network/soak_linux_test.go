//go:build soak

package network

import (
	"time"

	"gosandbox/test/rig"
)

func init() {
	raceRounds, churnRounds, rig.Patience = 100_000, 100_000, 20*time.Minute
	hosts = append(hosts, host{6, false}, host{2, true})
}
