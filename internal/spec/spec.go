// Package spec turns flags and TOML profiles into one resolved, validated
// value. All policy lives here; the mechanisms only carry it out.
package spec

import "time"

// Spec is everything that a run may do. It survives a JSON round trip, which
// is how it reaches a nested launcher.
type Spec struct {
	Command []string // as typed; empty for a holder with no driver
	Program Program  // what Command[0] turned out to be
	Dir     string   // the command's working directory, canonical
	Home    string   // the lasting private HOME; "" asks for a temporary one

	Grants  []Grant // defaults and the user's rules, in no order that matters
	Network Network
	Env     Env
	PassFDs []PassFD
	Limits  Limits

	LockGroup     bool
	DieWithParent bool
	DenySyscalls  []string
	Permits       Permit
	Waived        Guarantee

	// These have no flag of their own; bubblewrap's command lines need them.
	NoPrivateDirs bool     // no private TMPDIR or HOME
	NoCaps        bool     // root keeps no capability either
	NewSession    bool     // the command has no controlling terminal
	Seccomp       [][]byte // the caller's own filters, as compiled programs

	Exec     bool // confine this process and exec in place
	Explain  bool
	StatusFD int // -1 for none
	DryRun   DryRun

	// Notes are lines for the user, such as that the working directory was
	// not granted.
	Notes []string

	NoCwd     bool      // the working directory was not to be granted
	Used      []string  // the paths of --use, which Grants holds as defaults
	Cache     string    // $GOSANDBOX_CACHE, if a profile named it
	Narrowing []Setting // the [narrow] table, expanded
	Sub       Sub
}

// Setting is one value of one option.
type Setting struct{ Name, Value string }

// Sub holds the flags that belong to one subcommand and are not policy.
type Sub struct {
	Call      string    // call-join
	JSON      bool      // probe
	SelfTest  bool      // probe
	Output    string    // learn; absolute
	Force     bool      // learn
	Given     []Setting // learn: the flags that are policy
	Socket    string    // egress-broker; absolute
	Log       string    // egress-broker; absolute
	AllowUIDs []int     // egress-broker
}

// Program is the file that the launcher executes.
type Program struct {
	Path string   // found on the command's PATH, perhaps relative to Dir; links are not followed
	Args []string // the whole argument vector
}

// Access is what a grant allows.
type Access uint8

// The kinds of access.
const (
	Deny   Access = iota // nothing
	List                 // list directories, but read no file
	Read                 // read and execute
	Device               // read, write and ioctl, but no change of metadata
	Write                // read, write, execute and change metadata
	Tmpfs                // an empty, private, writable directory instead
)

// Origin says who asked for a grant, which decides how it meets other rules.
type Origin uint8

// The origins of a grant.
const (
	// System is a built-in default such as /usr. Its path may be missing or
	// a link, and a user's deny above it removes it.
	System Origin = iota
	// Run is a default of this run: the working directory, the command, the
	// private directories. Its path is canonical.
	Run
	// User is a rule that the user wrote. Its path is canonical.
	User
)

// Grant gives, or takes away, access to a file or a tree.
type Grant struct {
	Path   string
	Access Access
	Origin Origin
}

// Files is how a spec's grants are held on Linux.
type Files struct {
	// Rules only ever add access, as Landlock does: none is Deny or Tmpfs.
	Rules []Grant
	// Mounts, parents first, make the private view that carve-outs need, and
	// are empty for most runs. Deny masks a path, Tmpfs replaces it, and Read
	// and Write bind the host's path onto itself with that access.
	Mounts []Grant
}

// Network is what the command may reach and listen on.
type Network struct {
	Share  bool
	Allow  []Dest
	Block  []Dest
	Listen []Listen
	Unix   []string // canonical paths, or "@name" for an abstract socket
	Broker string
	// NamesOnly leaves UDP for name look-ups alone, as for a call's members.
	NamesOnly bool
}

// PassFD hands the caller's descriptor From to the command as To.
type PassFD struct{ From, To int }

// Limits bound the whole tree. Zero means no limit.
type Limits struct {
	Memory      int64 // bytes
	Pids        int
	CPUs        float64
	CPUTime     time.Duration
	Timeout     time.Duration
	MaxOutput   int64 // bytes
	MaxFileSize int64 // bytes
	MemoryBy    MemoryBy
	Cgroup      string
	Optional    bool // those that this host cannot hold are left out, not refused
}

// MemoryBy is the mechanism that bounds memory.
type MemoryBy uint8

// The mechanisms of --memory-by.
const (
	ByAuto MemoryBy = iota
	ByCgroup
	ByWatch
	ByRlimit
)

// Permit is a set of system call families that are refused by default.
type Permit uint8

// The families of --permit.
const (
	PermitSysVIPC Permit = 1 << iota
	PermitPerf
)

// Guarantee is a set of the promises that a run makes.
type Guarantee uint8

// The guarantees, in the order in which they are shown.
const (
	GuaranteeFiles Guarantee = 1 << iota
	GuaranteeMetadata
	GuaranteeNetwork
	GuaranteeSockets
	GuaranteeProcesses
	GuaranteeTeardown
	GuaranteeCarveOuts
	GuaranteeLimits
)

// DryRun says what to print instead of running.
type DryRun uint8

// The forms of --dry-run.
const (
	NoDryRun DryRun = iota
	DryRunProfile
	DryRunSeatbelt
)

// Caller is the process that asked for a run.
type Caller struct {
	Dir string   // its working directory; "" if that is gone
	Env []string // its environment
}
