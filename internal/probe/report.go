// Package probe finds out what this host offers, and whether that holds a spec.
package probe

import (
	"gosandbox/internal/spec"
)

// Report is what `gosandbox probe` says.
type Report struct {
	// OK is set if the run would start. If not, Cause and Remedy say why.
	OK     bool   `json:"ok"`
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`

	Host       []Fact     `json:"host"`
	Guarantees []Standing `json:"guarantees"`
}

// Fact is one thing that the host offers, or does not.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Standing is how one guarantee is held here.
type Standing struct {
	Name   string `json:"name"`
	Held   bool   `json:"held"`
	Waived bool   `json:"waived,omitempty"`
	How    string `json:"how,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// newReport makes the report for a spec. how gives the way in which a guarantee
// is held, with a hint at a better one, or else why it is not.
func newReport(s *spec.Spec, refusal error, host []Fact, how func(spec.Guarantee) (way, hint string, err error)) *Report {
	r := &Report{Host: host}
	r.Refuse(refusal)
	for _, g := range spec.Guarantees() {
		standing := Standing{Name: g.String(), Waived: s.Waived&g != 0}
		switch way, hint, err := how(g); {
		case standing.Waived:
		case err == nil:
			standing.Held, standing.How, standing.Remedy = true, way, hint
		default:
			standing.Cause, standing.Remedy = explain(err)
		}
		r.Guarantees = append(r.Guarantees, standing)
	}
	return r
}

// Refuse records why the run would not start, or, for nil, that it would.
func (r *Report) Refuse(err error) {
	r.OK = err == nil
	r.Cause, r.Remedy = explain(err)
}

func explain(err error) (cause, remedy string) {
	if err == nil {
		return "", ""
	}
	return err.Error(), spec.RemedyOf(err)
}
