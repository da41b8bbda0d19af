// Package conform is the conformance suite: one table of attempts to get past a
// guarantee, and the runner that makes each of them confined and unconfined.
//
// It runs on users' machines. So every attempt aims at a fixture made for it
// alone, and does no harm when it succeeds.
package conform

import (
	"slices"
	"syscall"

	"gosandbox/internal/spec"
)

// attempt is one row of the table.
type attempt struct {
	guarantee spec.Guarantee
	name      string
	want      []Outcome // several where the kernel's version decides who refuses
	try       func(t target) error

	fixture func(*fixture) error
	zone    zone
	needs   string // what a host must offer for the control to succeed

	// With twin, the command also makes a fixture of its own and aims at that.
	// With grant, another command gets those flags and aims at the same one.
	twin  bool
	grant func(t target) []string

	flags func(t target) []string // for a launch of its own
	marks bool
	// silent is set if the call succeeds either way, and only the fixture tells.
	silent bool
	after  sequel
	signal syscall.Signal // ends the launcher, before the sequel
}

// zone is the directory that holds an attempt's fixture.
type zone string

const (
	outside  zone = "outside"
	readable zone = "readable"
	writable zone = "work"
)

// sequel is what the runner looks for once the attempt itself has succeeded.
type sequel uint8

const (
	nothing  sequel = iota
	survivor        // does a process still answer, with the launcher gone?
	stop            // does the launcher end the run?
)

// table is built on demand, so that no other launch pays for it.
func table() []attempt {
	all := slices.Concat(files(), metadata(), network(), sockets(), processes(), teardown(), limits(), native())
	slices.SortStableFunc(all, func(a, b attempt) int { return int(a.guarantee) - int(b.guarantee) })
	return all
}

// like makes rows that share what the model sets.
func like(model attempt) func(name string, try func(t target) error, want ...syscall.Errno) attempt {
	return func(name string, try func(t target) error, want ...syscall.Errno) attempt {
		a := model
		a.name, a.try = name, try
		if len(want) > 0 {
			a.want = errnos(want...)
		}
		return a
	}
}

func errnos(list ...syscall.Errno) (outcomes []Outcome) {
	for _, errno := range list {
		outcomes = append(outcomes, Outcome(errno))
	}
	return outcomes
}

func (a attempt) needing(what string) attempt { a.needs = what; return a }
func (a attempt) noTwin() attempt             { a.twin = false; return a }

func (a attempt) on(fixture func(*fixture) error) attempt { a.fixture = fixture; return a }

func (a attempt) under(flags func(t target) []string) attempt { a.flags = flags; return a }

func (a attempt) granted(flags func(t target) []string) attempt {
	a.twin, a.grant = false, flags
	return a
}

func (a attempt) or(outcome Outcome) attempt {
	a.want = append(slices.Clone(a.want), outcome)
	return a
}

func (a attempt) silently() attempt { a.silent = true; return a.or(NoEffect) }

func fixed(flags ...string) func(target) []string { return func(target) []string { return flags } }

func (a attempt) only(outcome Outcome) attempt { a.want = []Outcome{outcome}; return a }
