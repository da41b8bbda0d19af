package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

func profile(args []string, c spec.Caller) (launch.Result, error) {
	var text string
	var err error
	switch {
	case slices.Contains(args, "-h") || slices.Contains(args, "--help"):
		err = spec.ErrHelp
	case len(args) == 1 && args[0] == "list":
		text = profileTable(spec.Profiles(c))
	case len(args) == 2 && args[0] == "show":
		text, err = spec.ShowProfile(args[1], c)
	default:
		err = &spec.Problem{Cause: "profile takes list, or show and one name", Remedy: "write gosandbox profile list, or gosandbox profile show NAME"}
	}
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	return launch.Result{}, err
}

func profileTable(profiles []spec.Profile) string {
	width := 0
	for _, p := range profiles {
		width = max(width, len(spec.Quote(p.Name)))
	}
	var out strings.Builder
	for _, p := range profiles {
		if p.File != "" {
			p.Summary = strings.TrimSpace(p.Summary + " (" + spec.Quote(p.File) + ")")
		}
		fmt.Fprintf(&out, "%-*s  %s\n", width, spec.Quote(p.Name), p.Summary)
	}
	return out.String()
}
