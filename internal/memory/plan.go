// Package memory bounds the memory, tasks and CPU of a tree of processes: by a
// cgroup where one is delegated, otherwise by watching the tree, or by an
// address-space limit when that is asked for.
package memory

import (
	"fmt"

	"gosandbox/internal/spec"
)

// Choice is the mechanism that holds a set of limits on this host.
type Choice struct {
	By     spec.MemoryBy // ByAuto if there is no limit to hold
	Detail string        // where the cgroup goes, or why there is none
	Note   string        // a line for the user if the mechanism is weaker than asked
}

// Mechanism names the choice as --memory-by does, or is "none".
func (c Choice) Mechanism() string {
	if c.By == spec.ByAuto {
		return "none"
	}
	return c.By.String()
}

// Plan says which mechanism would hold the limits, and changes nothing. inPlace
// means that no supervisor stays to watch. Its errors are *spec.Problem.
func Plan(l spec.Limits, inPlace bool) (Choice, error) {
	p, err := newPlan(l, inPlace, func(held spec.Limits) (string, error) {
		s, err := findSite(held)
		return s.dir, err
	})
	return p.choice, err
}

// plan shares the limits out among the mechanisms.
type plan struct {
	choice       Choice
	held         spec.Limits // by the cgroup
	watched      spec.Limits
	addressSpace int64
}

func unlimited(l spec.Limits) bool {
	return l.Memory == 0 && l.Pids == 0 && l.CPUs == 0 && l.CPUTime == 0 && l.Cgroup == ""
}

// newPlan offers a cgroup its share of the limits through tryCgroup, which
// returns the directory that takes them, and gives the rest to the others.
func newPlan(l spec.Limits, inPlace bool, tryCgroup func(spec.Limits) (string, error)) (plan, error) {
	if unlimited(l) {
		return plan{}, nil
	}
	p := plan{held: l}
	if l.MemoryBy == spec.ByWatch || l.MemoryBy == spec.ByRlimit {
		p.held = spec.Limits{CPUs: l.CPUs, Cgroup: l.Cgroup}
		p.watched = spec.Limits{Memory: l.Memory, Pids: l.Pids, CPUTime: l.CPUTime}
		p.choice.Detail = "as --memory-by asks"
	}
	if inPlace && l.CPUTime > 0 {
		return plan{}, needsSupervisor("--cpu-time")
	}
	if inPlace && l.MemoryBy == spec.ByWatch {
		return plan{}, needsSupervisor("--memory-by watch")
	}
	if inPlace && p.watched.Pids > 0 {
		return plan{}, needsSupervisor("--pids with --memory-by rlimit")
	}

	if !unlimited(p.held) {
		dir, err := tryCgroup(p.held)
		if err != nil {
			if refusal := needsCgroup(l, inPlace, err); refusal != nil && !l.Optional {
				return plan{}, refusal
			}
			p.held, p.watched = spec.Limits{}, spec.Limits{Memory: l.Memory, Pids: l.Pids, CPUTime: l.CPUTime}
			if p.choice.Detail = "no cgroup: " + err.Error(); unlimited(p.watched) {
				return p, nil
			}
		} else if unlimited(p.watched) {
			p.choice = Choice{By: spec.ByCgroup, Detail: fmt.Sprintf("under %q", dir)}
			return p, nil
		}
	}

	p.choice.By = spec.ByWatch
	if l.Memory > 0 && (inPlace || l.MemoryBy == spec.ByRlimit) {
		p.choice.By, p.addressSpace, p.watched.Memory = spec.ByRlimit, l.Memory, 0
		if l.MemoryBy != spec.ByRlimit {
			p.choice.Note = "with --exec and no cgroup, --memory is weaker: it limits each process's address space, not the memory of the tree"
		}
	}
	return p, nil
}

func needsSupervisor(flag string) error {
	return &spec.Problem{Cause: flag + " needs a supervisor, and --exec leaves none", Remedy: "drop one of them"}
}

// needsCgroup returns the refusal, if any, that the lack of a cgroup calls for.
func needsCgroup(l spec.Limits, inPlace bool, lack error) error {
	var flag string
	switch {
	case l.Cgroup != "":
		flag = fmt.Sprintf("--cgroup %q", l.Cgroup)
	case l.CPUs > 0:
		flag = "--cpus"
	case l.MemoryBy == spec.ByCgroup:
		flag = "--memory-by cgroup"
	case inPlace && l.Pids > 0:
		flag = "--pids with --exec"
	default:
		return nil
	}
	return &spec.Problem{Cause: fmt.Sprintf("%s needs a delegated cgroup: %v", flag, lack), Remedy: CgroupRemedy + "\nor add --waive limits, to run without what needs one"}
}
