//go:build soak

package conform_test

import (
	"testing"

	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

func TestSoakRaces(t *testing.T) {
	for _, kind := range races() {
		t.Run(kind, func(t *testing.T) {
			hosts.Each(t, []hosts.Host{{}, {Docker: true, ABI: 2}}, func(h hosts.Host, b *rig.Box) { race(h, b, kind, 100_000) })
		})
	}
}

func TestSoakEveryHost(t *testing.T) {
	all := []hosts.Host{{Docker: true}, {Docker: true, ABI: 2}, {Docker: true, ABI: 6}}
	for abi := 2; abi <= 10; abi++ {
		all = append(all, hosts.Host{ABI: abi})
	}
	hosts.Each(t, all, func(h hosts.Host, b *rig.Box) { wantHeld(h, b, suite(h, b, "run")) })
}
