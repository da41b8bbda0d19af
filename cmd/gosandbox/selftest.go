package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"gosandbox/internal/conform"
	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

// selfTest runs the conformance suite under this very binary's `run`.
func selfTest(args []string, asJSON bool) (launch.Result, error) {
	if i := slices.IndexFunc(args, func(arg string) bool { return arg != "--self-test" && arg != "--json" }); i >= 0 {
		return launch.Result{}, &spec.Problem{
			Cause:  "--self-test sets its own policy, so it cannot take " + spec.Quote(args[i]),
			Remedy: "run gosandbox probe --self-test, with --json at most",
		}
	}
	self, err := os.Executable()
	if err != nil {
		return launch.Result{}, err
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	results, err := conform.Suite{Launcher: conform.Prefix(self, "run")}.Run(interrupted)
	if err != nil {
		return launch.Result{}, fmt.Errorf("self-test: %w", err)
	}
	report := conform.Judge(results)
	if asJSON {
		err = printJSON(report)
	} else {
		_, err = fmt.Print(formatVerdicts(report.Guarantees))
	}
	if !report.OK {
		return launch.Result{Code: spec.StatusFailure}, err
	}
	return launch.Result{}, err
}

func formatVerdicts(verdicts []conform.Verdict) string {
	var out strings.Builder
	for _, v := range verdicts {
		state, counts := string(v.State), fmt.Sprintf("%2d attempts stopped", v.Stopped)
		if v.Twins > 0 {
			counts += fmt.Sprintf("; %d work inside the grant", v.Twins)
		}
		if v.ByHost > 0 {
			counts += fmt.Sprintf("; %d more that this host refuses anyway", v.ByHost)
		}
		switch v.State {
		case conform.NotHeld:
			state = strings.ToUpper(state)
		case conform.Unavailable:
			counts = "runs that need it are refused"
		}
		fmt.Fprintf(&out, "%-11s %-12s %s\n", v.Name, state, counts)
		for line := range strings.Lines(strings.Join(v.Faults, "\n")) {
			fmt.Fprintf(&out, "    %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	return out.String()
}
