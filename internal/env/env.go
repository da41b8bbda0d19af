// Package env builds the command's environment and wipes our own.
package env

import (
	"maps"
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// Build returns the command's environment, sorted by name: what e keeps of the
// caller's, then the launcher's private NAME=VALUE entries, then what e names.
func Build(e spec.Env, caller []string, private ...string) []string {
	entries := map[string]string{}
	for _, entry := range slices.Backward(caller) { // as with getenv, the first wins
		if name, _, ok := strings.Cut(entry, "="); ok && e.Keeps(name) {
			entries[name] = entry
		}
	}
	for _, entry := range private {
		name, _, _ := strings.Cut(entry, "=")
		entries[name] = entry
	}
	var variables spec.Variables
	if len(e.Vars) > 0 {
		variables = spec.ParseVariables(caller)
	}
	for _, v := range e.Vars {
		if v.Op == spec.EnvUnset {
			delete(entries, v.Name)
		} else if value, ok := v.Resolve(variables); ok && v.Name != spec.SpecVar && v.Name != spec.CallVar {
			entries[v.Name] = v.Name + "=" + value
		}
	}
	// Never nil, which os/exec would take for "inherit".
	built := slices.AppendSeq(make([]string, 0, len(entries)), maps.Values(entries))
	slices.Sort(built)
	return built
}
