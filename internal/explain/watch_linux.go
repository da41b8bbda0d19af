package explain

import (
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// Watcher turns trapped calls into denials. What the supervisor refuses it is
// told; what Landlock will refuse it works out from the policy.
type Watcher struct {
	// Denied is told what the run was refused.
	Denied func(Denial)
	// Needed is set if the run has more than the policy. It is told what the
	// policy would have refused.
	Needed func(Denial)
	// Used, if set, is told of each file that was used, granted or not.
	Used func(path string)
	// NameOf gives the name under which the run was handed an address, or "".
	NameOf func(netip.Addr) string

	policy  *spec.Spec
	index   *spec.Index
	masks   bool                   // the policy has a deny
	shared  bool                   // it leaves the IP network alone
	streams map[beneath.ID]openFor // the files behind the command's descriptors
	gate    egress.Gate            // for the policy's verdicts and the hosts file

	mu    sync.Mutex
	own   map[string]bool // UNIX sockets that the run bound
	ports map[uint16]port
	asker string // the program that last made a socket to ask for names with
}

// NewWatcher prepares to watch a command that runs under policy and gets fds.
func NewWatcher(policy *spec.Spec, fds []spec.PassFD) *Watcher {
	w := &Watcher{policy: policy, index: policy.Index(), streams: map[beneath.ID]openFor{}, own: map[string]bool{}, ports: map[uint16]port{}}
	w.shared = policy.Network.Share
	w.gate = egress.New(spec.Network{Share: w.shared, Allow: policy.Network.Allow, Block: policy.Network.Block})
	for _, g := range policy.Grants {
		w.masks = w.masks || g.Access == spec.Deny
	}
	for _, fd := range fds {
		var st unix.Stat_t
		flags, err := unix.FcntlInt(uintptr(fd.From), unix.F_GETFL, 0)
		if err == nil && flags&unix.O_PATH == 0 && unix.Fstat(fd.From, &st) == nil && !isDir(&st) {
			w.streams[beneath.IDOf(&st)] |= openedFor(flags)
		}
	}
	return w
}

// sight is one call that is being looked at.
type sight struct {
	*Watcher
	beneath.Caller
}

// Saw looks at a call, which is about to get reply.
func (w *Watcher) Saw(c beneath.Caller, reply filter.Reply) {
	s := sight{w, c}
	switch c.Class {
	case filter.FileUse, filter.Scratch, filter.ReadTruncate:
		if reply.Continues() || c.Class == filter.ReadTruncate {
			s.fileCall()
		}
	case filter.Truncate:
		s.open(unix.AT_FDCWD, c.Args[0], unix.O_WRONLY)
	case filter.Metadata:
		s.metadata(reply)
	case filter.Address, filter.Listen, filter.SendTo, filter.DatagramUse, filter.UDPSocket:
		s.socketCall(reply)
	default:
		s.otherCall(reply)
	}
}

// program is the name of the caller's process; its thread may have another.
func (s sight) program() string {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(s.Pid()) + "/comm") // it may have been killed
	return strings.TrimSuffix(string(name), "\n")
}

// refused records what the supervisor or the filter refused.
func (s sight) refused(d Denial) {
	d.Program = s.program()
	s.Denied(d)
}

// beyond records what the policy does not allow.
func (s sight) beyond(d Denial) {
	// A nested gosandbox looks through its PATH, and for a place for its private
	// directories. It can do without, and says so if it cannot.
	if d.Program = s.program(); d.Program != "gosandbox" || d.Kind != List && d.Kind != Create && d.Kind != Remove {
		s.record(d)
	}
}

func (w *Watcher) record(d Denial) {
	if w.Needed != nil && d.Rule.Name == "" {
		w.Needed(d)
	} else {
		w.Denied(d)
	}
}

// otherCall explains a call that is about neither files nor addresses.
func (s sight) otherCall(reply filter.Reply) {
	d := Denial{Kind: Syscall, Item: string(s.Name)}
	var permit spec.Permit
	switch s.Class {
	case filter.SysVIPC:
		permit = spec.PermitSysVIPC
	case filter.Perf:
		permit = spec.PermitPerf
	case filter.Signal, filter.Async, filter.Process, filter.HostIPC:
		if d.Allow = (Flag{"waive", spec.GuaranteeProcesses.String()}); reply.Denied != d.Item {
			d.Item += " on " + reply.Denied
		}
	case filter.Group:
		if reply.Denied == d.Item {
			d.Rule = Flag{Name: "lock-group"}
		}
	case filter.OtherIPSocket, filter.FastOpen, filter.Reroute:
		d.Allow = Flag{Name: "share-net"}
	case filter.SetID:
		d.Item += " of a set-uid file"
	case filter.OtherSocket:
		d.Item += " of family " + strconv.Itoa(s.Int(0))
	case filter.Unknown:
		d.Item = "number " + strconv.Itoa(int(s.Number()))
	}
	if permit != 0 {
		d.Allow = Flag{"permit", permit.String()}
	}
	switch {
	case s.isProbe():
	case reply.Denied != "" || s.Class == filter.Unknown:
		s.refused(d)
	case s.Needed != nil && permit&^s.policy.Permits != 0:
		s.beyond(d)
	}
}

// isProbe knows the calls that programs try first, and do without.
func (s sight) isProbe() bool {
	switch s.Class {
	case filter.Unknown: // clone3, openat2 and all that is newer, which older kernels lack too
		const firstOfOtherABI = 1 << 30
		return s.Number() >= unix.SYS_CLONE3 && s.Number() < firstOfOtherABI
	case filter.DeviceIoctl, filter.ForeignIoctl:
		return true
	case filter.OtherIPSocket:
		return s.Int(2) == unix.IPPROTO_MPTCP
	case filter.OtherSocket:
		return s.Int(0) == unix.AF_NETLINK && s.Int(2) == unix.NETLINK_AUDIT
	}
	return s.Name == "io_uring_setup" && s.program() == "node"
}
