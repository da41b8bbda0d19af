package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gosandbox/internal/launch"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

func probeHost(args []string, c spec.Caller) (launch.Result, error) {
	s, err := spec.Parse(spec.ModeProbe, args, c)
	if errors.Is(err, spec.ErrHelp) {
		return launch.Result{}, err
	}
	refusal := err
	if err != nil { // the run would not start, but the host can still be described
		if s, err = spec.Parse(spec.ModeProbe, nil, spec.Caller{Dir: "/"}); err != nil {
			return launch.Result{}, err
		}
		s.Sub.JSON = slices.Contains(args, "--json")
	}
	if s.Sub.SelfTest {
		return selfTest(args, s.Sub.JSON)
	}
	report := launch.Probe(launch.Request{Spec: s, Caller: c, Say: say})
	if refusal != nil {
		report.Refuse(refusal)
	}
	if s.Sub.JSON {
		err = printJSON(report)
	} else {
		_, err = fmt.Print(formatReport(report))
	}
	if !report.OK {
		return launch.Result{Code: spec.StatusFailure}, err
	}
	return launch.Result{}, err
}

func printJSON[T comparable](value T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

func formatReport(r *probe.Report) string {
	var out strings.Builder
	row := func(name, state, text string) {
		for line := range strings.Lines(text + "\n") {
			out.WriteString(strings.TrimRight(fmt.Sprintf("%-16s %-9s %s", name, state, line), " \n") + "\n")
			name, state = "", ""
		}
	}
	for _, fact := range r.Host {
		row(fact.Name, fact.Value, "")
	}
	out.WriteString("\n")
	for _, g := range r.Guarantees {
		switch {
		case g.Waived:
			row(g.Name, "waived", "")
		case g.Held:
			row(g.Name, "held", g.How)
		default:
			row(g.Name, "NOT HELD", g.Cause)
		}
		if g.Remedy != "" {
			row("", "", g.Remedy)
		}
	}
	if r.OK {
		return out.String() + "\nthis run would start\n"
	}
	return out.String() + strings.TrimRight("\nthis run would be refused: "+r.Cause+"\n"+r.Remedy, "\n") + "\n"
}
