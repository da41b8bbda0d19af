//go:build vm

package vm

import "testing"

func TestCgroups(t *testing.T) {
	t.Parallel()
	for _, kernel := range nativeKernels() {
		t.Run(kernel.String(), func(t *testing.T) {
			t.Parallel()
			tests := BuildTest(t, kernel, "-tags=guest", "gosandbox/internal/memory")
			const run = "memory.test -test.v -test.run "
			Guest{Kernel: kernel, Yama: 1, Files: map[string]string{"memory.test": tests}}.Check(t,
				Job{Name: "user", Script: run + "^TestDelegated", Delegated: true},
				Job{Name: "root", Script: run + "^TestDelegatedLayouts/parent_passes_controllers", Delegated: true, Root: true},
				Job{Name: "user undelegated", Script: run + "^TestUndelegated"},
				Job{Name: "root undelegated", Script: run + "^TestUndelegatedFallsBack", Root: true},
			)
		})
	}
}
