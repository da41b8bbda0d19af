//go:build vm

package vm

import (
	"embed"
	"fmt"
	"slices"
	"testing"
	"time"

	"gosandbox/test/vm/job"
)

//go:embed testdata
var testdata embed.FS

// script is the job that runs a file of testdata as the ordinary user.
func script(t *testing.T, name string) Job {
	prelude, err := testdata.ReadFile("testdata/prelude.sh")
	must(t, err)
	body, err := testdata.ReadFile("testdata/" + name + ".sh")
	must(t, err)
	return Job{Name: name, Script: string(prelude) + string(body)}
}

func asRoot(j Job) Job {
	j.Name, j.Root = j.Name+" as root", true
	return j
}

func delegated(j Job) Job {
	j.Delegated = true
	return j
}

func asBoth(jobs ...Job) (both []Job) {
	for _, j := range jobs {
		both = append(both, j, asRoot(j))
	}
	return both
}

// selfTest wants all eight held: the suite also passes with one unavailable.
var selfTest = Job{
	Name:    "conformance",
	Script:  `gosandbox probe --self-test >report; status=$?; cat report; [ $(grep -c '^[a-z-]* *held ' report) = 8 ] && exit $status`,
	Timeout: 10 * time.Minute,
}

func eachKernel(t *testing.T, kernels []Kernel, f func(*testing.T, Guest)) {
	t.Parallel()
	for _, k := range kernels {
		t.Run(k.String(), func(t *testing.T) {
			t.Parallel()
			f(t, Guest{Kernel: k, Yama: 1, Files: map[string]string{"gosandbox": Release(t, k)}})
		})
	}
}

func nativeKernels() []Kernel {
	return slices.DeleteFunc(slices.Clone(Kernels), func(k Kernel) bool { return !k.Native() })
}

func TestConformance(t *testing.T) {
	eachKernel(t, Kernels, func(t *testing.T, g Guest) {
		if g.Kernel.Native() {
			g.Check(t, asBoth(selfTest)...)
		} else {
			g.Check(t, selfTest)
		}
	})
}

func TestPrograms(t *testing.T) {
	eachKernel(t, nativeKernels(), func(t *testing.T, g Guest) {
		g.HostRoot = true
		g.Files["programs.test"] = BuildTest(t, g.Kernel, "gosandbox/test/programs")
		// Started as root, it runs each test as both users. The pipelines are too slow here.
		jobs := []Job{{
			Name: "programs", Root: true, Timeout: 15 * time.Minute,
			Script: "CI=true GOSANDBOX_TEST_BIN=" + job.Bin + " GOSANDBOX_TEST_PATIENCE=5m programs.test -test.short -test.v -test.skip Pipelines",
		}}
		if g.Kernel.Version == "6.1" {
			jobs = append(jobs, asRoot(script(t, "layouts")))
		}
		g.Check(t, jobs...)
	})
}

// To save time, root runs these on one kernel, and arm64 has only the older.
func TestFeatures(t *testing.T) {
	eachKernel(t, Kernels[:3], func(t *testing.T, g Guest) {
		g.Files["resolver"] = Build(t, g.Kernel, "-tags=vm", "gosandbox/test/vm/resolver")
		g.Files["tracer"] = Build(t, g.Kernel, "-tags=vm", "gosandbox/test/vm/tracer")
		jobs := []Job{asRoot(script(t, "serve"))}
		for _, name := range []string{"orphans", "teardown", "nested", "carve-outs", "names", "9p", "registers"} {
			if jobs = append(jobs, script(t, name)); g.Kernel == Kernels[0] {
				jobs = append(jobs, asRoot(script(t, name)))
			}
		}
		jobs = append(jobs, delegated(script(t, "cgroup-limits")), delegated(script(t, "cgroup-layouts")), script(t, "no-cgroup"))
		jobs = append(jobs, asRoot(script(t, "protected-links")))

		// Scope 3 lasts until the guest ends.
		yama := func(scope int) Job {
			return Job{Name: fmt.Sprint("yama ", scope), Root: true, Script: fmt.Sprintf("echo %d >/proc/sys/kernel/yama/ptrace_scope", scope)}
		}
		refuses := script(t, "yama-refuses")
		g.Check(t, slices.Concat(jobs, []Job{yama(2), refuses, asRoot(script(t, "yama-allows")), yama(3)}, asBoth(refuses))...)
	})
}

func TestNoLandlock(t *testing.T) {
	t.Parallel()
	k := Kernels[0]
	Guest{Kernel: k, NoLandlock: true, Files: map[string]string{"gosandbox": Release(t, k)}}.Check(t, asBoth(script(t, "no-landlock"))...)
}
