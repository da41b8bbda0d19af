package memory

import (
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

func TestWaiverDropsOnlyWhatNeedsACgroup(t *testing.T) {
	lacking := func(spec.Limits) (string, error) { return "", errors.New("no luck") }
	p, err := newPlan(spec.Limits{CPUs: 1, Memory: 2, MemoryBy: spec.ByCgroup, Optional: true}, false, lacking)
	if err != nil || p.choice.By != spec.ByWatch || p.watched != (spec.Limits{Memory: 2}) {
		t.Errorf("%+v, %v", p, err)
	}
	if p, err = newPlan(spec.Limits{CPUs: 1, Optional: true}, false, lacking); err != nil || p.choice.Mechanism() != "none" {
		t.Errorf("%+v, %v", p, err)
	}
}

func TestPlan(t *testing.T) {
	type limits = spec.Limits
	for _, c := range []struct {
		limits        limits
		inPlace       bool
		with, without string // the mechanism, or the start of the refusal, with and without a cgroup
	}{
		{limits{Timeout: time.Second, MemoryBy: spec.ByCgroup}, false, "none", "none"},
		{limits{Memory: 1}, false, "cgroup", "watch"},
		{limits{Pids: 1, CPUTime: 1}, false, "cgroup", "watch"},
		{limits{CPUs: 1}, false, "cgroup", "--cpus needs a delegated cgroup: no luck"},
		{limits{Cgroup: "a\nb"}, false, "cgroup", `--cgroup "a\nb" needs`},
		{limits{Memory: 1, MemoryBy: spec.ByCgroup}, false, "cgroup", "--memory-by cgroup needs"},
		{limits{Memory: 1, MemoryBy: spec.ByWatch}, false, "watch", "watch"},
		{limits{Memory: 1, CPUs: 1, MemoryBy: spec.ByWatch}, false, "watch", "--cpus needs"},
		{limits{Memory: 1, Pids: 1, MemoryBy: spec.ByRlimit}, false, "rlimit", "rlimit"},
		{limits{Pids: 1, MemoryBy: spec.ByRlimit}, false, "watch", "watch"},
		{limits{Memory: 1}, true, "cgroup", "rlimit, noted"},
		{limits{Memory: 1, MemoryBy: spec.ByRlimit}, true, "rlimit", "rlimit"},
		{limits{Pids: 1}, true, "cgroup", "--pids with --exec needs"},
		{limits{Pids: 1, MemoryBy: spec.ByRlimit}, true, "--pids with", "--pids with"},
		{limits{CPUTime: 1}, true, "--cpu-time needs a supervisor", "--cpu-time needs a supervisor"},
		{limits{Memory: 1, MemoryBy: spec.ByWatch}, true, "--memory-by watch needs", "--memory-by watch needs"},
	} {
		for lack, want := range map[error]string{nil: c.with, errors.New("no luck"): c.without} {
			p, err := newPlan(c.limits, c.inPlace, func(limits) (string, error) { return "dir", lack })
			if err != nil {
				if problem, ok := errors.AsType[*spec.Problem](err); !ok || problem.Remedy == "" || !strings.HasPrefix(problem.Cause, want) {
					t.Errorf("%+v, lack %v: refused with %#v", c, lack, err)
				}
				continue
			}
			got := p.choice.Mechanism()
			if p.choice.Note != "" {
				got += ", noted"
			}
			if got != want {
				t.Errorf("%+v, lack %v: got %s", c, lack, got)
			}
			if p.held.Memory+p.watched.Memory+p.addressSpace != c.limits.Memory || p.held.Pids+p.watched.Pids != c.limits.Pids ||
				p.held.CPUTime+p.watched.CPUTime != c.limits.CPUTime || p.held.CPUs != c.limits.CPUs {
				t.Errorf("%+v, lack %v: not every limit has one holder: %+v", c, lack, p)
			}
		}
	}
}

func TestNoLimitNeedsNoBound(t *testing.T) {
	b, err := Open(spec.Limits{Timeout: time.Second}, false)
	b.Watch(nil, nil)
	if b != nil || err != nil || b.Procs() != -1 || b.Rlimits() != nil || b.Choice() != (Choice{}) || b.Close() != (Usage{}) {
		t.Errorf("got %v, %v", b, err)
	}
}

func TestRlimitsOnlyLower(t *testing.T) {
	b, err := Open(spec.Limits{Memory: 1 << 30, Pids: 1 << 40, CPUTime: 1500 * time.Millisecond, MemoryBy: spec.ByRlimit}, false)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	want := map[int]uint64{unix.RLIMIT_AS: 1 << 30, unix.RLIMIT_CPU: 3, unix.RLIMIT_NPROC: 1 << 40}
	for _, got := range b.Rlimits() {
		got = got.Under(spec.OwnRlimit(got.Resource))
		var now unix.Rlimit
		err := unix.Getrlimit(got.Resource, &now)
		if err != nil || got.Cur > now.Cur || got.Max > now.Max || got.Cur < min(now.Cur, want[got.Resource]) || got.Max > 2*want[got.Resource] {
			t.Errorf("got %+v, from %+v (%v)", got, now, err)
		}
		delete(want, got.Resource)
	}
	if len(want) > 0 {
		t.Errorf("missing: %v", want)
	}
}
