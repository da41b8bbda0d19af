package spec

import (
	"strconv"
	"time"
)

const (
	topicProfiles  = "Profiles"
	topicFiles     = "Files"
	topicNetwork   = "Network"
	topicEnv       = "Environment and descriptors"
	topicLimits    = "Limits"
	topicProcesses = "Processes"
	topicReports   = "Reports"
	topicSub       = "This subcommand"
)

// options is the one table behind flags, profiles, --dry-run, help and the
// manual. It holds no calls, so that the linker lays it out and a launch pays
// nothing for it.
var options = []Option{
	{
		Name: "profile", Short: "p", Value: "NAME|FILE", Kind: KindProfile, List: true, Topic: topicProfiles, places: inCommand | inBroker,
		Help: "add a profile, by name or from a file",
	},
	{
		Name: "ro", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy,
		Help: "read and execute PATH",
		set:  func(b *builder, v string) error { return b.grant(v, Read) },
		get:  func(s *Spec) []string { return s.rules(Read) },
	},
	{
		Name: "ro-try", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy, try: true,
		Help: "like --ro, but skipped if PATH is missing",
		set:  func(b *builder, v string) error { return b.grant(v, Read) },
	},
	{
		Name: "rw", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy,
		Help: "read, write and execute PATH",
		set:  func(b *builder, v string) error { return b.grant(v, Write) },
		get:  func(s *Spec) []string { return s.rules(Write) },
	},
	{
		Name: "rw-try", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy, try: true,
		Help: "like --rw, but skipped if PATH is missing",
		set:  func(b *builder, v string) error { return b.grant(v, Write) },
	},
	{
		Name: "deny", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy,
		Help: "no access to PATH",
		set:  func(b *builder, v string) error { return b.grant(v, Deny) },
		get:  func(s *Spec) []string { return s.rules(Deny) },
	},
	{
		Name: "deny-try", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy, try: true,
		Help: "like --deny, but skipped if PATH is missing",
		set:  func(b *builder, v string) error { return b.grant(v, Deny) },
	},
	{
		Name: "use", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy, try: true,
		Help: "like --ro-try, but never takes write access away",
		set:  (*builder).use,
		get:  func(s *Spec) []string { return s.Used },
	},
	{
		Name: "tmpfs", Value: "PATH", Kind: KindPath, List: true, Topic: topicFiles, places: inPolicy,
		Help: "an empty private directory in place of PATH",
		set:  func(b *builder, v string) error { return b.grant(v, Tmpfs) },
		get:  func(s *Spec) []string { return s.rules(Tmpfs) },
	},
	{
		Name: "chdir", Short: "C", Value: "DIR", Kind: KindPath, Topic: topicFiles, places: inCommand,
		Help: "the command's working directory",
		set:  (*builder).chdir,
		get:  func(s *Spec) []string { return ifSet(s.Dir, verbatim) },
	},
	{
		Name: "no-cwd", Kind: KindSwitch, Topic: topicFiles, places: inPolicy,
		Help: "do not grant the working directory",
		set:  func(b *builder, v string) error { return turn(&b.NoCwd, v) },
		get:  func(s *Spec) []string { return ifOn(s.NoCwd) },
	},
	{
		Name: "home", Value: "DIR", Kind: KindPath, Topic: topicFiles, places: inPolicy,
		Help: "a private HOME that lasts between runs, created with mode 0700",
		set:  (*builder).home,
		get:  func(s *Spec) []string { return ifSet(s.Home, verbatim) },
	},
	{
		Name: "allow", Value: "DEST", Kind: KindText, List: true, Topic: topicNetwork, places: inPolicy | inBroker,
		Help: "may connect to [tcp://|udp://]HOST[:PORTS]; ports 80 and 443 by default",
		set:  func(b *builder, v string) error { return add(&b.Network.Allow, v, ParseAllow) },
		get:  func(s *Spec) []string { return texts(s.Network.Allow) },
	},
	{
		Name: "block", Value: "DEST", Kind: KindText, List: true, Topic: topicNetwork, places: inPolicy | inBroker,
		Help: "may not connect to DEST, whatever is allowed",
		set:  func(b *builder, v string) error { return add(&b.Network.Block, v, ParseBlock) },
		get:  func(s *Spec) []string { return texts(s.Network.Block) },
	},
	{
		Name: "listen", Value: "[ADDR:]PORT", Kind: KindText, List: true, Topic: topicNetwork, places: inPolicy,
		Help: "may listen on PORT; on loopback unless ADDR says otherwise",
		set:  func(b *builder, v string) error { return add(&b.Network.Listen, v, ParseListen) },
		get:  func(s *Spec) []string { return texts(s.Network.Listen) },
	},
	{
		Name: "unix", Value: "PATH", Kind: KindSocket, List: true, Topic: topicNetwork, places: inPolicy,
		Help: "may connect to this UNIX socket, or to those in this directory; @NAME is an abstract one",
		set:  func(b *builder, v string) error { return add(&b.Network.Unix, v, b.socket) },
		get:  func(s *Spec) []string { return s.Network.Unix },
	},
	{
		Name: "share-net", Kind: KindSwitch, Topic: topicNetwork, places: inPolicy,
		Help: "the host's whole IP network, unbrokered",
		set:  func(b *builder, v string) error { return turn(&b.Network.Share, v) },
		get:  func(s *Spec) []string { return ifOn(s.Network.Share) },
	},
	{
		Name: "broker", Value: "PATH", Kind: KindPath, Topic: topicNetwork, places: inPolicy,
		Help: "connections are made by the egress-broker at PATH",
		set:  func(b *builder, v string) (err error) { b.Network.Broker, err = b.socket(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Network.Broker, verbatim) },
	},
	{
		Name: "inherit-env", Kind: KindSwitch, Topic: topicEnv, places: inPolicy,
		Help: "start from the caller's whole environment",
		set:  func(b *builder, v string) error { return turnInstead(&b.Env.Inherit, &b.Env.Clear, v) },
		get:  func(s *Spec) []string { return ifOn(s.Env.Inherit) },
	},
	{
		Name: "clear-env", Kind: KindSwitch, Topic: topicEnv, places: inPolicy,
		Help: "drop the base list (PATH, TERM, LANG and so on) too",
		set:  func(b *builder, v string) error { return turnInstead(&b.Env.Clear, &b.Env.Inherit, v) },
		get:  func(s *Spec) []string { return ifOn(s.Env.Clear) },
	},
	{
		Name: "unset-env", Value: "NAME", Kind: KindText, List: true, Topic: topicEnv, places: inPolicy,
		Help: "remove a variable",
		set:  (*builder).unsetEnv,
		get:  func(s *Spec) []string { return s.Env.removed() },
	},
	{
		Name: "env", Short: "e", Value: "NAME[=VALUE]", Kind: KindEnv, List: true, Topic: topicEnv, places: inPolicy,
		Help: "set a variable, or pass the caller's",
		set:  func(b *builder, v string) error { return add(&b.Env.Vars, v, parseEnv) },
		get:  func(s *Spec) []string { return s.Env.given() },
	},
	{
		Name: "env-try", Value: "NAME=VALUE", Kind: KindEnv, List: true, Topic: topicEnv, places: inProfile | inNarrow, try: true,
		Help: "like env, but skipped if VALUE names an unset variable",
		set:  func(b *builder, v string) error { return add(&b.Env.Vars, v, parseEnv) },
	},
	{
		Name: "pass-fd", Value: "N[:M]", Kind: KindText, List: true, Topic: topicEnv, places: inCommand,
		Help: "pass the caller's descriptor N, as M",
		set:  (*builder).passFD,
		get:  func(s *Spec) []string { return texts(s.PassFDs) },
	},
	{
		Name: "memory", Value: "SIZE", Kind: KindText, Topic: topicLimits, places: inPolicy,
		Help: "memory of the whole tree, such as 512M",
		set:  func(b *builder, v string) (err error) { b.Limits.Memory, err = ParseSize(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.Memory, FormatSize) },
	},
	{
		Name: "pids", Value: "N", Kind: KindNumber, Topic: topicLimits, places: inPolicy,
		Help: "processes and threads in the whole tree",
		set:  func(b *builder, v string) (err error) { b.Limits.Pids, err = parseInt(v, 1, maxPids); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.Pids, strconv.Itoa) },
	},
	{
		Name: "cpus", Value: "N", Kind: KindNumber, Topic: topicLimits, places: inPolicy,
		Help: "CPUs' worth of time for the whole tree, such as 0.5",
		set:  func(b *builder, v string) (err error) { b.Limits.CPUs, err = parseCPUs(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.CPUs, formatDecimal) },
	},
	{
		Name: "cpu-time", Value: "DUR", Kind: KindText, Topic: topicLimits, places: inPolicy,
		Help: "CPU time of the whole tree, such as 30s",
		set:  func(b *builder, v string) (err error) { b.Limits.CPUTime, err = parseDuration(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.CPUTime, time.Duration.String) },
	},
	{
		Name: "timeout", Value: "DUR", Kind: KindText, Topic: topicLimits, places: inPolicy,
		Help: "wall time; the status is then 124",
		set:  func(b *builder, v string) (err error) { b.Limits.Timeout, err = parseDuration(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.Timeout, time.Duration.String) },
	},
	{
		Name: "max-output", Value: "SIZE", Kind: KindText, Topic: topicLimits, places: inPolicy,
		Help: "standard output plus standard error",
		set:  func(b *builder, v string) (err error) { b.Limits.MaxOutput, err = ParseSize(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.MaxOutput, FormatSize) },
	},
	{
		Name: "max-file-size", Value: "SIZE", Kind: KindText, Topic: topicLimits, places: inPolicy,
		Help: "the size of any one file; a write past it fails",
		set:  func(b *builder, v string) (err error) { b.Limits.MaxFileSize, err = ParseSize(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.MaxFileSize, FormatSize) },
	},
	{
		Name: "memory-by", Value: "HOW", Kind: KindText, Choices: memoryByNames, Topic: topicLimits, places: inPolicy,
		Help: "how memory is bounded: auto (cgroup, else watch), cgroup, watch or rlimit",
		set:  (*builder).memoryBy,
		get:  func(s *Spec) []string { return ifSet(s.Limits.MemoryBy, MemoryBy.String) },
	},
	{
		Name: "cgroup", Value: "DIR", Kind: KindPath, Topic: topicLimits, places: inPolicy,
		Help: "the delegated cgroup to work under",
		set:  func(b *builder, v string) (err error) { b.Limits.Cgroup, err = b.directory(v); return err },
		get:  func(s *Spec) []string { return ifSet(s.Limits.Cgroup, verbatim) },
	},
	{
		Name: "lock-group", Kind: KindSwitch, Topic: topicProcesses, places: inPolicy,
		Help: "refuse setsid and setpgid inside",
		set:  func(b *builder, v string) error { return turn(&b.LockGroup, v) },
		get:  func(s *Spec) []string { return ifOn(s.LockGroup) },
	},
	{
		Name: "die-with-parent", Kind: KindSwitch, Topic: topicProcesses, places: inCommand,
		Help: "end when the calling process ends",
		set:  func(b *builder, v string) error { return turn(&b.DieWithParent, v) },
		get:  func(s *Spec) []string { return ifOn(s.DieWithParent) },
	},
	{
		Name: "deny-syscall", Value: "NAME", Kind: KindText, List: true, Topic: topicProcesses, places: inPolicy,
		Help: "refuse this system call too",
		set:  (*builder).denySyscall,
		get:  func(s *Spec) []string { return s.DenySyscalls },
	},
	{
		Name: "permit", Value: "FAMILY", Kind: KindText, List: true, Choices: permitNames, Topic: topicProcesses, places: inPolicy,
		Help: "allow a family of system calls: sysv-ipc or perf",
		set:  (*builder).permit,
		get:  func(s *Spec) []string { return bitNames(uint8(s.Permits), permitNames) },
	},
	{
		Name: "exec", Kind: KindSwitch, Topic: topicProcesses, places: inRun | inProbe | inProfile,
		Help: "no supervisor: confine this process and exec in place; waives teardown",
		set:  func(b *builder, v string) error { return turn(&b.Exec, v) },
		get:  func(s *Spec) []string { return ifOn(s.Exec) },
	},
	{
		Name: "waive", Value: "NAME", Kind: KindText, List: true, Choices: waivableNames, Topic: topicProcesses, places: inPolicy,
		Help: "run without this guarantee",
		set:  (*builder).waive,
		get:  func(s *Spec) []string { return bitNames(uint8(s.Waived), guaranteeNames()) },
	},
	{
		Name: "explain", Kind: KindSwitch, Topic: topicReports, places: inCommand,
		Help: "afterwards, list what was denied and the flag that would allow each",
		set:  func(b *builder, v string) error { return turn(&b.Explain, v) },
		get:  func(s *Spec) []string { return ifOn(s.Explain) },
	},
	{
		Name: "status-fd", Value: "N", Kind: KindNumber, Topic: topicReports, places: inCommand,
		Help: "write start and exit events to descriptor N, as JSON lines",
		set:  func(b *builder, v string) (err error) { b.StatusFD, err = parseInt(v, 0, maxFD); return err },
		get:  func(s *Spec) []string { return ifDescriptor(s.StatusFD) },
	},
	{
		Name: "dry-run", Value: "seatbelt", Kind: KindOptional, Topic: topicReports, places: inCommand,
		Help: "print the resolved policy as a profile, or as macOS would get it, and run nothing",
		set:  (*builder).dryRun,
	},
	{
		Name: "call", Value: "HANDLE", Kind: KindText, Topic: topicSub, places: inJoin,
		Help: "the call to join; the default is $GOSANDBOX_CALL",
		set:  func(b *builder, v string) error { return keep(&b.Sub.Call, v) },
	},
	{
		Name: "json", Kind: KindSwitch, Topic: topicSub, places: inProbe,
		Help: "print JSON instead of a table",
		set:  func(b *builder, v string) error { return turn(&b.Sub.JSON, v) },
	},
	{
		Name: "self-test", Kind: KindSwitch, Topic: topicSub, places: inProbe,
		Help: "try each guarantee on this host",
		set:  func(b *builder, v string) error { return turn(&b.Sub.SelfTest, v) },
	},
	{
		Name: "output", Short: "o", Value: "FILE", Kind: KindPath, Topic: topicSub, places: inLearn,
		Help: "write the profile to FILE",
		set:  func(b *builder, v string) error { return keep(&b.Sub.Output, v) },
	},
	{
		Name: "force", Kind: KindSwitch, Topic: topicSub, places: inLearn,
		Help: "overwrite FILE if it exists",
		set:  func(b *builder, v string) error { return turn(&b.Sub.Force, v) },
	},
	{
		Name: "socket", Value: "PATH", Kind: KindPath, Topic: topicSub, places: inBroker,
		Help: "listen on this UNIX socket",
		set:  func(b *builder, v string) error { return keep(&b.Sub.Socket, v) },
	},
	{
		Name: "log", Value: "FILE", Kind: KindPath, Topic: topicSub, places: inBroker,
		Help: "append each decision to FILE",
		set:  func(b *builder, v string) error { return keep(&b.Sub.Log, v) },
	},
	{
		Name: "allow-uid", Value: "UID", Kind: KindNumber, List: true, Topic: topicSub, places: inBroker,
		Help: "also serve this user",
		set:  (*builder).allowUID,
	},
}
