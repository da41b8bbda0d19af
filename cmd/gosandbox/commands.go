package main

import (
	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

// subcommand is one that takes its flags from the table of options.
type subcommand struct {
	name    string
	mode    spec.Mode
	usage   string
	summary string
	example string
	run     func(args []string, c spec.Caller) (launch.Result, error)
}

func subcommands() []subcommand {
	return []subcommand{
		{"run", spec.ModeRun, "[flags] [--] COMMAND [ARG...]", "Run a command in a sandbox", `
gosandbox run -- make test
gosandbox run -p node --allow registry.example.com -- npm ci
gosandbox run --deny .env --memory 512M --timeout 5m -- ./build.sh`, run},
		{"call-hold", spec.ModeHold, "[flags] [-- DRIVER [ARG...]]", "Open a call that other commands join", `
gosandbox call-hold -- mdbook build`, hold},
		{"call-join", spec.ModeJoin, "[--call HANDLE] [flags] [--] COMMAND [ARG...]", "Run a command as a member of a call", `
gosandbox call-join -- python3 preprocess.py`, join},
		{"egress-broker", spec.ModeBroker, "--socket PATH [flags]", "Make the connections of many runs", `
gosandbox egress-broker --socket /run/user/1000/egress --allow '*.example.com'`, broker},
		{"probe", spec.ModeProbe, "[--json] [--self-test | flags]", "Say how this host holds each guarantee", `
gosandbox probe
gosandbox probe --json --deny .env --memory 1G`, probeHost},
		{"learn", spec.ModeLearn, "[flags] -o FILE [--] COMMAND [ARG...]", "Run a trusted command unconfined, and write a profile of what it used", `
gosandbox learn -o build.toml -- make
gosandbox run -p build.toml -- make`, learnProfile},
		{"bwrap", spec.ModeNone, "BWRAP-ARGS...", "Run one of bubblewrap's command lines", `
gosandbox bwrap --ro-bind / / --dev /dev --bind "$PWD" "$PWD" --unshare-net make test
gosandbox bwrap --help`, bubblewrap},
		{"profile", spec.ModeNone, "list | show NAME", "List the profiles, or print one", `
gosandbox profile list
gosandbox profile show python`, profile},
	}
}
