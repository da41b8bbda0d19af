// Each of these costs every launch a little, and serves no supervisor.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Command gosandbox runs a command in a sandbox.
//
// This package is the only one that prints or exits.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/conform"
	_ "gosandbox/internal/headroom" // for a quicker start
	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

func main() {
	result, err := dispatch(os.Args[1:])
	if result.Explanation != "" {
		_, _ = os.Stderr.WriteString(result.Explanation)
	}
	for _, line := range result.Lines {
		say(line)
	}
	if err != nil {
		complain(err)
		os.Exit(launch.StatusOf(err))
	}
	result.Reraise()
	os.Exit(result.Code)
}

// dispatch goes straight to a subcommand that reads its own flags. Cobra's tree
// is built only for help, completion and mistakes.
func dispatch(args []string) (launch.Result, error) {
	if filepath.Base(os.Args[0]) == "bwrap" {
		return bubblewrap(args, caller())
	}
	if len(args) > 0 && args[0] == conform.Argument {
		return launch.Result{}, conform.Serve(args[1:], os.Stdin, os.Stdout)
	}
	for _, sub := range subcommands() {
		if len(args) > 0 && args[0] == sub.name {
			result, err := sub.run(args[1:], caller())
			if !errors.Is(err, spec.ErrHelp) {
				return result, err
			}
			args = []string{"help", sub.name}
		}
	}
	root := rootCommand()
	root.SetArgs(args)
	return launch.Result{}, root.Execute()
}

func caller() spec.Caller {
	dir, _ := unix.Getwd() // one that is gone is reported by whoever needs it
	return spec.Caller{Dir: dir, Env: os.Environ()}
}

// say prints a line of our own: on stderr, after our name, with no final stop.
func say(line string) { _, _ = fmt.Fprintln(os.Stderr, "gosandbox:", line) }

func complain(err error) {
	say(err.Error())
	for hint := range strings.Lines(spec.RemedyOf(err)) {
		say("hint: " + strings.TrimSuffix(hint, "\n"))
	}
}
