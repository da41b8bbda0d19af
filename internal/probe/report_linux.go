package probe

import (
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// Facts is what a report is made from: the host, and what the launcher tried.
type Facts struct {
	*Host
	Spec   *spec.Spec
	Nested bool

	Refusal    error // of the spec
	Supervisor error // of a run that asks for nothing
	CarveOuts  error // of one that asks for a carve-out

	// Limits names the mechanism that would bound memory, and LimitsHint the
	// way to a better one.
	Limits, LimitsHint string
	LimitsError        error
}

// Report makes the report.
func (f *Facts) Report() *Report {
	var system unix.Utsname
	_ = unix.Uname(&system)
	yes := func(is bool) string { return map[bool]string{true: "yes", false: "no"}[is] }
	host := []Fact{
		{"kernel", "Linux " + unix.ByteSliceToString(system.Release[:]) + " " + unix.ByteSliceToString(system.Machine[:])},
		{"landlock-abi", strconv.Itoa(f.ABI)},
		{"supervisor", yes(f.Supervisor == nil && !f.Spec.Exec)},
		{"inside-a-run", yes(f.Nested)},
		{"yama-scope", strconv.Itoa(f.Yama)},
		{"pidfd-getfd", yes(f.CanTake)},
		{"mount-namespace", yes(f.CarveOuts == nil)},
	}
	return newReport(f.Spec, f.Refusal, host, f.how)
}

func (f *Facts) how(g spec.Guarantee) (way, hint string, err error) {
	by := func(feature Feature) string {
		if f.Spec.Exec && !f.Has(feature) {
			return features[feature].name + " refused"
		}
		return features[feature].name + " by " + f.judge(feature)
	}
	supervisor := "the supervisor acts beneath the writable grants"
	connects := "the supervisor makes each connection"
	if f.Spec.Exec {
		supervisor, connects = "every change refused", "connections refused, or made by the broker"
	}
	switch g {
	case spec.GuaranteeFiles:
		return fmt.Sprintf("Landlock; %s; %s", by(Truncation), by(DeviceIoctls)), "", f.Holds(false)
	case spec.GuaranteeMetadata:
		return supervisor, "", f.Supervisor
	case spec.GuaranteeNetwork:
		if f.Spec.Network.Share {
			connects = "the whole network is shared"
		}
		return connects, "", f.Supervisor
	case spec.GuaranteeSockets:
		return by(NamedSockets) + "; " + by(AbstractSockets), "", f.Supervisor
	case spec.GuaranteeProcesses:
		signals := by(Signals)
		if f.Spec.SharesGroup() {
			signals += "; " + by(DescriptorSignals)
		}
		return "tracing by Landlock; " + signals + "; the rest by the filter", "", f.Supervisor
	case spec.GuaranteeTeardown:
		return "the kernel kills each process group when the supervisor ends", "", f.Supervisor
	case spec.GuaranteeCarveOuts:
		return "a mount namespace, made only when a rule needs one", "", f.CarveOuts
	}
	return f.Limits, f.LimitsHint, f.LimitsError
}
