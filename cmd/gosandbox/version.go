package main

import (
	"runtime/debug"
	"strings"
)

// version is set by the Makefile, through the linker.
var version string

// currentVersion falls back on what the go command recorded: a tag or a commit.
func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return version
}
