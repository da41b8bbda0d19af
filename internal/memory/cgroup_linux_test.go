//go:build guest

// These tests rearrange cgroups, so test/vm runs them in a guest.

package memory

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"

	"gosandbox/internal/spec"
)

// allocate is a script whose dd holds a full buffer, blocked on a pipe.
// The kernel could drop pages of zeros.
func allocate(size string) string {
	return "dd if=/dev/urandom iflag=fullblock bs=" + size + " count=1 | { head -c1 | wc -c | grep 1; sleep 60; }"
}

// layout is an empty cgroup for one test to arrange.
type layout struct {
	*testing.T
	top string
}

func newLayout(t *testing.T) layout {
	job := os.Getenv("CGROUP")
	top, err := os.MkdirTemp(job, "layout")
	must(t, err)
	t.Cleanup(func() { must(t, writeFile(job+"/shell/cgroup.procs", "0")) })
	return layout{t, top}
}

func (l layout) set(file, text string) {
	must(l, os.MkdirAll(filepath.Dir(l.top+"/"+file), 0o755))
	must(l, writeFile(l.top+"/"+file, text))
}

func (l layout) enter(dir string)    { l.set(dir+"/cgroup.procs", "0") }
func (l layout) passDown(dir string) { l.set(dir+"/cgroup.subtree_control", "+memory +pids +cpu") }

func (l layout) addNeighbour(dir string) {
	neighbour := exec.Command("sleep", "60")
	must(l, neighbour.Start())
	l.Cleanup(func() { _, _ = neighbour.Process.Kill(), neighbour.Wait() })
	l.set(dir+"/cgroup.procs", strconv.Itoa(neighbour.Process.Pid))
}

// snapshot is the job's cgroups, with their processes and controllers.
func snapshot(t *testing.T) string {
	var all []string
	must(t, filepath.WalkDir(os.Getenv("CGROUP"), func(dir string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			all = append(append(append(all, "\n"+dir), words(dir, "cgroup.procs")...), words(dir, "cgroup.subtree_control")...)
		}
		return err
	}))
	return strings.Join(all, " ")
}

func TestDelegatedLayouts(t *testing.T) {
	for _, c := range []struct {
		name    string
		arrange func(layout)
		flag    string // --cgroup
		under   string // where the call's cgroup goes, or else
		lack    string // why there is none
	}{
		{name: "parent passes controllers down", arrange: func(l layout) { l.addNeighbour("../shell") }, under: ".."},
		{name: "alone", arrange: func(l layout) { l.enter(".") }, under: "."},
		{name: "alone under a limit", arrange: func(l layout) { l.enter("."); l.set("memory.max", "512M") }, under: "."},
		{name: "shared under a limit", lack: "would escape memory.max",
			arrange: func(l layout) { l.enter("."); l.addNeighbour("."); l.set("memory.max", "512M") }},
		{name: "shared under a CPU limit", lack: "would escape cpu.max",
			arrange: func(l layout) { l.enter("."); l.addNeighbour("."); l.set("cpu.max", "200000") }},
		{name: "parent passes nothing down", lack: "does not pass down", arrange: func(l layout) { l.enter("a") }},
		{name: "parent lacks controllers", lack: "lacks the memory", arrange: func(l layout) { l.enter("a/b") }},
		{name: "named", arrange: func(l layout) { l.passDown(".") }, flag: ".", under: "."},
		{name: "named and ours", arrange: func(l layout) { l.enter(".") }, flag: ".", under: "."},
		{name: "named and shared", flag: ".", lack: "holds other processes",
			arrange: func(l layout) { l.enter("."); l.addNeighbour(".") }},
		{name: "named outside our limit", flag: "..", lack: "would escape pids.max",
			arrange: func(l layout) { l.enter("a"); l.set("pids.max", "100") }},
		{name: "named and not ours", arrange: func(layout) {}, flag: "../..", lack: "permission denied"},
		{name: "named and missing", arrange: func(layout) {}, flag: "missing", lack: "not a directory in"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLayout(t)
			c.arrange(l)
			limits := spec.Limits{Memory: 64 * mib, Pids: 50}
			if c.flag != "" {
				limits.Cgroup = filepath.Join(l.top, c.flag)
			}
			before := snapshot(t)
			planned, planErr := Plan(limits, false)
			if now := snapshot(t); now != before {
				t.Errorf("Plan changed%s\nto%s", before, now)
			}
			b, err := Open(limits, false)
			switch got := b.Choice(); {
			case got != planned || (err == nil) != (planErr == nil):
				t.Errorf("planned %+v, %v; opened %+v, %v", planned, planErr, got, err)
			case c.lack == "":
				if got.By != spec.ByCgroup || filepath.Dir(b.cgroup.dir.path) != filepath.Join(l.top, c.under) {
					t.Errorf("got %+v, %v", got, err)
				}
			case c.flag == "":
				if got.By != spec.ByWatch || !strings.Contains(got.Detail, c.lack) {
					t.Errorf("got %+v, %v", got, err)
				}
			case err == nil || !strings.Contains(err.Error(), c.lack):
				t.Errorf("got %+v, %v", got, err)
			}
			b.Close()
			if now := snapshot(t); now != before {
				t.Errorf("the run changed%s\nto%s", before, now)
			}
		})
	}
}

func TestDelegatedLimits(t *testing.T) {
	if field(readFile("/proc/meminfo"), "SwapFree:") < 256<<10 {
		t.Fatal("the guest has no swap")
	}
	const forks, spin = "for i in 1 2 3 4 5 6 7 8; do sleep 60 & done; echo; wait", "while :; do :; done"
	before := snapshot(t)
	u := shell(t, spec.Limits{Memory: 32 * mib}, allocate("16M")).expect(t, "", spec.ByCgroup)
	if u.PeakMemory < 16*mib || u.PeakMemory > 32*mib {
		t.Errorf("a peak of %d MiB, want a little over 16", u.PeakMemory/mib)
	}
	shell(t, spec.Limits{Memory: 32 * mib}, allocate("64M")).expect(t, "memory", spec.ByCgroup)
	shell(t, spec.Limits{Pids: 9}, forks).expect(t, "", spec.ByCgroup)
	shell(t, spec.Limits{Pids: 8}, forks).expect(t, "pids", spec.ByCgroup)
	shell(t, spec.Limits{CPUTime: 200 * time.Millisecond}, spin).expect(t, "cpu-time", spec.ByCgroup)

	began := time.Now()
	c := shell(t, spec.Limits{CPUs: 0.1}, spin)
	time.Sleep(time.Second)
	throttled := field(readFile(c.bound.cgroup.dir.path+"/cpu.stat"), "nr_throttled ")
	if u := c.end(t); throttled == 0 || u.CPUTime > time.Since(began)/4 {
		t.Errorf("throttled %d times, with %v of CPU in %v", throttled, u.CPUTime, time.Since(began))
	}

	// Close must kill what left the process group.
	shell(t, spec.Limits{Pids: 9}, "setsid sh -c 'echo; exec sleep 60' & wait").expect(t, "", spec.ByCgroup)
	if now := snapshot(t); now != before {
		t.Errorf("the runs changed%s\nto%s", before, now)
	}
}

func TestDelegatedCloseReportsOOMKill(t *testing.T) {
	b, err := Open(spec.Limits{Memory: 16 * mib}, false)
	must(t, err)
	script := "echo 0 >" + b.cgroup.dir.path + "/cgroup.procs; " + allocate("64M")
	err = exec.Command("sh", "-c", script).Run()
	if u := b.Close(); err == nil || u.Breach == nil || u.Breach.String() != "limit exceeded: --memory 16M (held by cgroup)" {
		t.Errorf("ended with %v and %+v", err, u)
	}
}

func TestDelegatedSweep(t *testing.T) {
	l := newLayout(t)
	limits := spec.Limits{Pids: 9, Cgroup: l.top}
	live, err := Open(limits, false)
	must(t, err)
	defer live.Close()
	l.addNeighbour(cgroupPrefix + "exec")
	must(t, os.Mkdir(l.top+"/"+cgroupPrefix+"stale", 0o755))
	must(t, os.Mkdir(l.top+"/other", 0o755))
	b, err := Open(limits, false)
	must(t, err)
	b.Close()
	for name, kept := range map[string]bool{
		filepath.Base(live.cgroup.dir.path): true, cgroupPrefix + "exec": true, "other": true, cgroupPrefix + "stale": false,
	} {
		if _, err := os.Stat(l.top + "/" + name); (err == nil) != kept {
			t.Errorf("%s: %v, want kept = %t", name, err, kept)
		}
	}
}

func TestDelegatedInsideASandbox(t *testing.T) {
	want := spec.ByWatch
	if os.Getenv("CONFINED") == "" {
		want = spec.ByCgroup
		confined := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		confined.Env = append(os.Environ(), "CONFINED=1")
		if output, err := confined.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	} else {
		must(t, landlock.V2.RestrictPaths(landlock.RODirs("/")))
	}
	if got, err := Plan(spec.Limits{Memory: mib}, false); err != nil || got.By != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUndelegatedFallsBackToWatch(t *testing.T) {
	shell(t, spec.Limits{Memory: 32 * mib}, allocate("16M")).expect(t, "", spec.ByWatch)
	shell(t, spec.Limits{Memory: 32 * mib}, allocate("64M")).expect(t, "memory", spec.ByWatch)
	if _, err := Open(spec.Limits{CPUs: 1}, false); err == nil || !strings.Contains(err.Error(), "not delegated") {
		t.Errorf("--cpus: got %v", err)
	}
}

// A cgroup with a small memory.max, and swap, keeps the tree's resident part small.
func TestDelegatedWatchCountsSwap(t *testing.T) {
	l := newLayout(t)
	l.set("memory.max", "16M")
	limits := spec.Limits{Memory: 32 * mib, MemoryBy: spec.ByWatch}
	enter := "echo 0 >" + l.top + "/cgroup.procs; "
	shell(t, limits, enter+allocate("20M")).expect(t, "", spec.ByWatch)
	shell(t, limits, enter+allocate("64M")).expect(t, "memory", spec.ByWatch)
}

// A program that its user cannot read is not dumpable, and hides its mappings.
func TestUndelegatedWatchSeesUndumpable(t *testing.T) {
	program, err := os.ReadFile("/bin/busybox")
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/dd", program, 0o111))
	half := "(" + dir + "/" + allocate("20M") + ")"
	shell(t, spec.Limits{Memory: 32 * mib}, half).expect(t, "", spec.ByWatch)
	shell(t, spec.Limits{Memory: 32 * mib}, half+" & "+half).expect(t, "memory", spec.ByWatch)
}
