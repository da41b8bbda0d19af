package memory

import (
	"errors"

	"gosandbox/internal/spec"
)

// CgroupRemedy says how to do without a cgroup.
const CgroupRemedy = "drop the flag; a supervisor can watch --memory, --pids and --cpu-time"

type site struct{ dir string }

type cgroup struct {
	gauge
	procs int
}

func findSite(spec.Limits) (site, error) { return site{}, errors.New("macOS has no cgroups") }

func newCgroup(site, spec.Limits) (*cgroup, error) { return nil, errors.ErrUnsupported }
