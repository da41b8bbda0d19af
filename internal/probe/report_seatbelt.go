//go:build darwin || seatbelt

package probe

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// Seatbelt makes the report for macOS. refusal is why the spec would not start,
// and unapplied why not even the default profile could be applied.
func Seatbelt(s *spec.Spec, refusal, unapplied error) *Report {
	var system unix.Utsname
	_ = unix.Uname(&system)
	applies := "yes"
	if unapplied != nil {
		applies = "no"
	}
	host := []Fact{
		{"kernel", unix.ByteSliceToString(system.Sysname[:]) + " " + unix.ByteSliceToString(system.Release[:]) + " " + unix.ByteSliceToString(system.Machine[:])},
		{"sandbox-exec", applies},
	}
	ways := map[spec.Guarantee]struct{ way, difference string }{
		spec.GuaranteeFiles:     {"Seatbelt, by path", "POSIX semaphores are shared with the user's other programs"},
		spec.GuaranteeMetadata:  {"Seatbelt, by path", "no set-gid directory can be made either"},
		spec.GuaranteeNetwork:   {"Seatbelt opens only the port of a proxy, which holds the rules", "programs must obey HTTP_PROXY; there is no UDP, and no listening without --listen"},
		spec.GuaranteeSockets:   {"Seatbelt, by path", "the command reaches its own sockets only in its private directories"},
		spec.GuaranteeProcesses: {"Seatbelt, for signals, tracing, the terminal and Mach services", "set-uid programs, such as ps, do not start"},
		spec.GuaranteeTeardown:  {"the supervisor kills the process group", "a process that leaves the group, or outlives a killed supervisor, goes on, still confined"},
		spec.GuaranteeCarveOuts: {"Seatbelt's deny rules", "the directories on the way to one cannot be renamed, and there is no --tmpfs"},
		spec.GuaranteeLimits:    {"watch: the supervisor samples the process group", "a process that leaves the group is not counted, and there is no --cpus"},
	}
	if s.Network.Share {
		ways[spec.GuaranteeNetwork] = struct{ way, difference string }{"the whole network is shared", "so are the services that look up names and verify certificates"}
	}
	return newReport(s, refusal, host, func(g spec.Guarantee) (string, string, error) {
		return ways[g].way, "unlike on Linux: " + ways[g].difference, unapplied
	})
}
