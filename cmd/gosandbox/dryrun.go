package main

import (
	"fmt"

	"gosandbox/internal/spec"
)

func dryRun(s *spec.Spec) error {
	_, err := fmt.Print(s.TOML())
	return err
}
