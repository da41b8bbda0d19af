package memory

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
	"gosandbox/test/rig"
)

func buildHog(t testing.TB) string {
	rig.Need(t, "gcc")
	hog := filepath.Join(t.TempDir(), "hog")
	if output, err := exec.Command("gcc", "-pthread", "-o", hog, "testdata/hog.c").CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, output)
	}
	return hog
}

func TestWatch(t *testing.T) {
	hog := buildHog(t)
	memory, pids, cpu := spec.Limits{Memory: 32 * mib}, spec.Limits{Pids: 8}, spec.Limits{CPUTime: 150 * time.Millisecond}
	for _, c := range []struct {
		limits             spec.Limits
		within, past, flag string // hog's arguments
	}{
		{memory, "private 24 0", "private 40 0", "memory"},
		{memory, "reserve 4096 0", "", ""},
		{memory, "shared 24 0", "shared 40 0", "memory"},
		{memory, "hidden 24 0", "hidden 40 0", "memory"},
		{memory, "headless 24 0", "headless 40 0", "memory"},
		{memory, "mapped-memfd 24 0", "memfd 40 0", "memory"},
		{memory, "mapped-shm 24 0", "shm 40 0", "memory"},
		{memory, "fork 20 6", "copy-on-write 20 1", "memory"},
		{memory, "vfork 24 0", "", ""},
		{spec.Limits{Memory: 200 * mib}, "workers 80 2", "workers 80 6", "memory"},
		{pids, "fork 1 7", "fork 1 8", "pids"},
		{pids, "threads 0 7", "threads 0 8", "pids"},
		{cpu, "spin 0 50", "spin 0 5000", "cpu-time"},
		{cpu, "brief-children 0 10", "brief-children 0 1000", "cpu-time"},
		{cpu, "", "ignored-children 0 50", "cpu-time"},
	} {
		c.limits.MemoryBy = spec.ByWatch
		for args, flag := range map[string]string{c.within: "", c.past: c.flag} {
			if args != "" {
				t.Run(args, func(t *testing.T) {
					t.Parallel()
					start(t, c.limits, append([]string{hog}, strings.Fields(args)...)...).expect(t, flag, spec.ByWatch)
				})
			}
		}
	}
	t.Run("after a long idle", func(t *testing.T) {
		t.Parallel()
		shell(t, spec.Limits{Memory: 32 * mib, MemoryBy: spec.ByWatch}, "sleep 0.3; exec "+hog+" private 40 0").expect(t, "memory", spec.ByWatch)
	})
	t.Run("peak counts shared pages once", func(t *testing.T) {
		u := start(t, spec.Limits{Memory: 256 * mib, MemoryBy: spec.ByWatch}, hog, "fork", "20", "6").expect(t, "", spec.ByWatch)
		if u.PeakMemory < 20*mib || u.PeakMemory > 30*mib {
			t.Errorf("a peak of %d MiB, want about 20", u.PeakMemory/mib)
		}
	})
}

func TestCloseReportsCPUTimeThatTheWatchMissed(t *testing.T) {
	c := shell(t, spec.Limits{CPUTime: time.Hour, MemoryBy: spec.ByWatch}, "")
	c.reaped.Store(int64(time.Hour))
	if u := c.end(t); u.Breach == nil || u.Breach.String() != "limit exceeded: --cpu-time 1h0m0s (held by watch)" {
		t.Errorf("got %+v", u)
	}
}

func TestSentryCountsMemoryThatWasFreedAgain(t *testing.T) {
	s := newSentry()
	defer s.close()
	before, _ := s.allocated()
	pages, err := unix.Mmap(-1, 0, 8*mib, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
	must(t, err)
	must(t, unix.Munmap(pages))
	if after, known := s.allocated(); !known || after-before < 8*mib {
		t.Errorf("from %d to %d (known: %t)", before, after, known)
	}
	slept := s.sleep(time.Millisecond)
	time.AfterFunc(time.Millisecond, s.dismiss)
	if !slept || s.sleep(time.Minute) {
		t.Error("a sleep must end by itself, or early when dismissed")
	}
}

// BenchmarkOvershoot reports how far the fastest allocator, on every CPU, gets
// past the limit before it is dead.
func BenchmarkOvershoot(b *testing.B) {
	hog := buildHog(b)
	for _, mode := range []string{"fast", "workers"} {
		b.Run(mode, func(b *testing.B) {
			var past []float64
			for i := 0; b.Loop(); i++ {
				limit := int64(200+i*37%320) * mib
				c := start(b, spec.Limits{Memory: limit, MemoryBy: spec.ByWatch}, hog, mode, "1024", strconv.Itoa(min(runtime.NumCPU(), 4)))
				c.expect(b, "memory", spec.ByWatch)
				past = append(past, float64(c.rss-limit)/mib)
			}
			slices.Sort(past)
			b.ReportMetric(past[len(past)/2], "median-MiB")
			b.ReportMetric(past[len(past)*95/100], "p95-MiB")
			b.ReportMetric(past[len(past)-1], "worst-MiB")
		})
	}
}

// BenchmarkIdleTree reports the share of a core that watching 100 idle processes takes.
func BenchmarkIdleTree(b *testing.B) {
	hog := buildHog(b)
	used := func() time.Duration {
		var ts unix.Timespec
		must(b, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &ts))
		return time.Duration(ts.Nano())
	}
	for _, limit := range []int64{512, 4096} {
		b.Run(fmt.Sprintf("%dM", limit), func(b *testing.B) {
			var cost time.Duration
			const span = rereadEvery
			for b.Loop() {
				c := start(b, spec.Limits{Memory: limit * mib, Pids: 200, CPUTime: time.Minute, MemoryBy: spec.ByWatch}, hog, "fork", "1", "99")
				<-c.ready
				time.Sleep(200 * time.Millisecond)
				before := used()
				time.Sleep(span)
				cost += used() - before
				c.expect(b, "", spec.ByWatch)
			}
			b.ReportMetric(100*float64(cost)/float64(span)/float64(b.N), "%core")
		})
	}
}
