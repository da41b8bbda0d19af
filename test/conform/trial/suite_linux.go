package main

import (
	"context"
	"encoding/gob"
	"os"
	"os/exec"
	"slices"

	"gosandbox/internal/conform"
	"gosandbox/internal/spec"
)

func suite(launcher string, skipped []string) {
	gosandbox, self := must(exec.LookPath("gosandbox")), must(os.Executable())
	run := []string{gosandbox, "run"}
	wide := slices.Concat(run, []string{"--rw", "/", "--share-net", "--inherit-env", "--permit", "sysv-ipc", "--permit", "perf",
		"--waive", "metadata", "--waive", "sockets", "--waive", "processes", "--"})
	s := conform.Suite{Launcher: map[string]conform.Launcher{
		"run":            conform.Prefix(run...),
		"exec":           conform.Prefix(gosandbox, "run", "--exec"),
		"narrow-in-wide": conform.Prefix(slices.Concat(wide, run)...),
		"wide-in-narrow": func(flags []string) []string { return slices.Concat(run, flags, []string{"--ro", self, "--"}, wide) },
		"none":           func([]string) []string { return []string{} },
		"bwrap":          bubblewrap,
	}[launcher]}
	for _, g := range spec.Guarantees() {
		if slices.Contains(skipped, g.String()) {
			s.Skip |= g
		}
	}
	check(gob.NewEncoder(os.Stdout).Encode(must(s.Run(context.Background()))))
}

// bubblewrap is a typical command line, with the options that its manual advises.
// With no network at all, it has nothing to say about rules for one.
func bubblewrap(flags []string) []string {
	self := must(os.Executable())
	args := []string{"--unshare-all", "--die-with-parent", "--new-session", "--clearenv", "--ro-bind", "/usr", "/usr"}
	for _, dir := range []string{"/bin", "/lib", "/lib64", "/etc"} {
		args = append(args, "--ro-bind-try", dir, dir)
	}
	args = append(args, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--ro-bind", self, self)
	var carved []string
	for pair := range slices.Chunk(flags, 2) {
		switch flag, path := pair[0], pair[1]; {
		case flag == "--ro":
			carved = append(carved, "--ro-bind", path, path)
		case flag == "--deny" && !must(os.Stat(path)).IsDir():
			carved = append(carved, "--ro-bind", "/dev/null", path)
		case flag == "--deny":
			carved = append(carved, "--tmpfs", path, "--remount-ro", path)
		case flag == "--tmpfs":
			carved = append(carved, flag, path)
		default:
			return nil
		}
	}
	// Only the shell knows the working directory.
	const script = `for arg; do shift; case $arg in @) set -- "$@" "$PWD";; *) set -- "$@" "$arg";; esac; done; exec bwrap "$@"`
	return slices.Concat([]string{"/bin/sh", "-c", script, "sh"}, args, []string{"--bind", "@", "@"}, carved, []string{"--"})
}
