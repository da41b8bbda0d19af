package rig

import "slices"

// Running reports whether a process exists, and is no zombie.
func Running(pid int) bool { return !slices.Contains([]string{"", "Z", "X"}, State(pid)) }
