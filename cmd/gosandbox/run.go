package main

import (
	"fmt"

	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

func run(args []string, c spec.Caller) (launch.Result, error) {
	return start(spec.ModeRun, args, c, launch.Run)
}

func hold(args []string, c spec.Caller) (launch.Result, error) {
	return start(spec.ModeHold, args, c, func(r launch.Request) (launch.Result, error) {
		return launch.Hold(r, func(handle string) error {
			_, err := fmt.Println(handle)
			return err
		})
	})
}

func join(args []string, c spec.Caller) (launch.Result, error) {
	return launch.Join(launch.Joiner{Args: args, Caller: c, Say: say, DryRun: dryRun})
}

// start resolves the arguments and launches them, unless it is a dry run.
func start(mode spec.Mode, args []string, c spec.Caller, how func(launch.Request) (launch.Result, error)) (launch.Result, error) {
	r, err := launch.NewRequest(mode, args, c, say)
	if err != nil {
		return launch.Result{}, err
	}
	s := r.Spec
	for _, note := range s.Notes {
		say(note)
	}
	if s.DryRun != spec.NoDryRun {
		return launch.Result{}, dryRun(s)
	}
	if err := s.Prepare(); err != nil {
		return launch.Result{}, err
	}
	return how(r)
}
