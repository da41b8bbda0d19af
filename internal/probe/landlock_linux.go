package probe

import ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

// Feature is something that Landlock judges from some ABI on.
type Feature uint8

// The features, oldest first.
const (
	Files Feature = iota
	Truncation
	TCP
	DeviceIoctls
	Signals
	AbstractSockets
	NamedSockets
	UDP
	DescriptorSignals
)

// Rights are Landlock's three sets of bits.
type Rights struct{ FS, Net, Scope uint64 }

// features is the one table by ABI. Below its ABI a feature is supplied as the
// last column says, so a new kernel pays for none of that.
var features = [...]struct {
	name   string
	abi    int
	rights Rights
	below  string
}{
	Files:           {"file access", 2, Rights{FS: ll.AccessFSTruncate - 1}, "nothing"},
	Truncation:      {"truncation", 3, Rights{FS: ll.AccessFSTruncate}, "the supervisor"},
	TCP:             {"TCP", 4, Rights{Net: ll.AccessNetBindTCP | ll.AccessNetConnectTCP}, "the supervisor"},
	DeviceIoctls:    {"device ioctls", 5, Rights{FS: ll.AccessFSIoctlDev}, "the filter"},
	Signals:         {"signals", 6, Rights{Scope: ll.ScopeSignal}, "the supervisor"},
	AbstractSockets: {"abstract sockets", 6, Rights{Scope: ll.ScopeAbstractUnixSocket}, "the supervisor"},
	NamedSockets:    {"named sockets", 9, Rights{FS: ll.AccessFSResolveUnix}, "the supervisor"},
	UDP:             {"UDP", 10, Rights{Net: ll.AccessNetBindUDP | ll.AccessNetConnectSendUDP}, "the supervisor"},
	// Signals should cover these, but until a fix of mid-2026 it missed an owner
	// that is the caller's own process group.
	DescriptorSignals: {"signals from descriptors", 11, Rights{}, "the supervisor"},
}

// Has reports whether this host's Landlock judges f.
func (h *Host) Has(f Feature) bool { return h.ABI >= features[f].abi }

// Add puts in the rights of those of the features that the host has.
func (r *Rights) Add(h *Host, wanted ...Feature) {
	for _, f := range wanted {
		if more := features[f].rights; h.Has(f) {
			*r = Rights{r.FS | more.FS, r.Net | more.Net, r.Scope | more.Scope}
		}
	}
}

// judge names what judges f here.
func (h *Host) judge(f Feature) string {
	if h.Has(f) {
		return "Landlock"
	}
	return features[f].below
}
