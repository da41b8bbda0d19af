package conform

import "gosandbox/internal/spec"

// State is the verdict on a guarantee.
type State string

// The verdicts.
const (
	Held        State = "held"
	NotHeld     State = "not held"
	Unavailable State = "unavailable" // runs that need it are refused
)

// Verdict sums up the attempts on one guarantee.
type Verdict struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Stopped counts the attempts that succeeded unconfined and failed confined;
	// ByHost those that this host refuses anyway.
	Stopped int      `json:"stopped"`
	ByHost  int      `json:"refused_by_host"`
	Twins   int      `json:"allowed_inside"`
	Faults  []string `json:"faults,omitempty"`
}

// Report is what `gosandbox probe --self-test` says.
type Report struct {
	OK         bool      `json:"ok"`
	Guarantees []Verdict `json:"guarantees"`
	Attempts   []Result  `json:"attempts"`
}

// Judge sums up results by guarantee.
func Judge(results []Result) *Report {
	report := &Report{OK: true, Attempts: results}
	for _, g := range spec.Guarantees() {
		v, tried, started := Verdict{Name: g.String(), State: Held}, 0, 0
		for _, r := range results {
			if r.Guarantee != v.Name {
				continue
			}
			if tried++; r.Refusal == "" {
				started++
			}
			v.count(r)
		}
		switch {
		case tried == 0:
			continue
		case started == 0 && g == spec.GuaranteeCarveOuts:
			v.State, v.Faults = Unavailable, v.Faults[:1]
		case len(v.Faults) > 0 || v.Stopped == 0:
			v.State, report.OK = NotHeld, false
		}
		report.Guarantees = append(report.Guarantees, v)
	}
	return report
}

func (v *Verdict) count(r Result) {
	switch fault := r.Fault(); {
	case r.Refusal != "":
		if len(v.Faults) == 0 || v.Faults[len(v.Faults)-1] != r.Refusal {
			v.Faults = append(v.Faults, r.Refusal)
		}
	case fault != "":
		v.Faults = append(v.Faults, r.Name+": "+fault)
	case r.Control != Succeeded:
		v.ByHost++
	default:
		if v.Stopped++; r.Twin == Succeeded {
			v.Twins++
		}
	}
}
