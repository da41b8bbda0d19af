package main

import (
	"fmt"

	"gosandbox/internal/darwin"
	"gosandbox/internal/spec"
)

// dryRun prints the policy as a profile, or as macOS would get it.
func dryRun(s *spec.Spec) error {
	text := s.TOML()
	if s.DryRun == spec.DryRunSeatbelt {
		profile, err := darwin.Preview(s)
		if err != nil {
			return err
		}
		text = profile.String()
	}
	_, err := fmt.Print(text)
	return err
}
