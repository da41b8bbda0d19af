package darwin

import (
	"fmt"

	"gosandbox/internal/spec"
)

// maxPath is PATH_MAX on macOS.
const maxPath = 1024

// Unsupported is the refusal of a flag or subcommand that macOS cannot honour.
func Unsupported(flag, why, remedy string) error {
	return &spec.Problem{Cause: flag + " cannot be honoured on macOS: " + why, Remedy: remedy}
}

// Check refuses, by name, the first flag that macOS cannot honour.
func Check(s *spec.Spec) error {
	const drop, noCgroups = "drop the flag", "there are no cgroups"
	const watched = "drop the flag; --memory, --pids and --cpu-time are watched"
	l := s.Limits
	for _, r := range [...]struct {
		asked             bool
		flag, why, remedy string
	}{
		{s.Explain, "--explain", "Seatbelt reports denials only to the system log", `watch them with: log stream --predicate 'sender == "Sandbox"'`},
		{s.Exec, "--exec", "without a supervisor, nothing tells a failure of sandbox-exec from the command's own", drop},
		{len(s.DenySyscalls) > 0, "--deny-syscall", "there is no seccomp", drop},
		{len(s.Seccomp) > 0, "--seccomp", "there is no seccomp", drop},
		{s.Permits&spec.PermitPerf != 0, "--permit perf", "there is no perf_event_open", drop},
		// A member has it unasked.
		{s.LockGroup && !s.IsMember(), "--lock-group", "Seatbelt cannot keep a process in its group", drop},
		{l.Cgroup != "" && !l.Optional, "--cgroup", noCgroups, watched},
		{l.CPUs != 0 && !l.Optional, "--cpus", noCgroups, watched},
		{l.MemoryBy == spec.ByCgroup && !l.Optional, "--memory-by cgroup", noCgroups, watched},
		{l.MemoryBy == spec.ByRlimit, "--memory-by rlimit", "every process starts with a vast address space", watched},
	} {
		if r.asked {
			return Unsupported(r.flag, r.why, r.remedy)
		}
	}
	for _, g := range s.Grants {
		if err := checkGrant(g); err != nil {
			return err
		}
	}
	if s.Network.Share {
		return nil
	}
	return checkNetwork(s.Network)
}

func checkGrant(g spec.Grant) error {
	var why, remedy string
	switch {
	case g.Access == spec.Tmpfs:
		why, remedy = "there are no mount namespaces", "hide the path with --deny, and write in $TMPDIR"
	case g.Path == dataVolume:
		why, remedy = "Seatbelt knows that volume's files by other names", "name its directories as they appear in /, such as /Users"
	case len(kernelSpelling(g.Path)) >= maxPath:
		why, remedy = fmt.Sprintf("a path has fewer than %d bytes there", maxPath), "name a directory above it"
	default:
		return nil
	}
	return Unsupported("--"+g.Access.String()+" "+spec.Quote(g.Path), why, remedy)
}

func checkNetwork(n spec.Network) error {
	for _, d := range n.Allow {
		if d.Proto&spec.UDP != 0 {
			return Unsupported("--allow "+spec.Quote(d.String()), "the proxy carries only TCP", "drop the rule, or use --share-net")
		}
	}
	for _, l := range n.Listen {
		if !l.Addr.IsUnspecified() {
			return Unsupported("--listen "+spec.Quote(l.String()), "Seatbelt cannot keep a listener to one address",
				fmt.Sprintf("allow every address with --listen '*:%d', and have the program bind the one you mean", l.Port))
		}
	}
	return nil
}
