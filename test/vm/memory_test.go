//go:build vm

package vm

import (
	"strings"
	"testing"
)

func TestCgroups(t *testing.T) {
	t.Parallel()
	for _, kernel := range nativeKernels() {
		t.Run(kernel.String(), func(t *testing.T) {
			t.Parallel()
			tests := BuildTest(t, kernel, "-tags=guest", "gosandbox/internal/memory")
			const run = "memory.test -test.v -test.run ^"
			jobs := []Job{
				{Name: "user", Script: run + "TestDelegated", Delegated: true},
				{Name: "root", Script: run + "TestDelegatedLayouts/parent_passes_controllers", Delegated: true, Root: true},
				{Name: "user undelegated", Script: run + "TestUndelegated"},
				{Name: "root undelegated", Script: run + "TestUndelegatedFallsBack", Root: true},
			}
			// A pattern that matches nothing exits 0. We look here, since a shell
			// that stayed to look would share the tests' cgroup.
			guest := Guest{Kernel: kernel, Yama: 1, Files: map[string]string{"memory.test": tests}}
			for i, r := range guest.Check(t, jobs...) {
				if name := strings.TrimPrefix(jobs[i].Script, run); !strings.Contains(r.Output, "--- PASS: "+name) {
					t.Errorf("%s: no test that starts with %s passed", r.Name, name)
				}
			}
		})
	}
}
