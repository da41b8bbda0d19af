package confine

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// Caps is the capabilities that a command keeps.
type Caps struct {
	keep     uint32
	canBound bool
}

// RootsOwn is what root needs to work in a tree that another user owns. The
// grants bound all three.
const RootsOwn = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER

// CapsOf leaves root those of its own that we hold, and any other user nothing.
func CapsOf(h *probe.Host) Caps {
	c := Caps{canBound: h.Capable(unix.CAP_SETPCAP)}
	if unix.Geteuid() == 0 {
		c.keep = h.Caps & RootsOwn
	}
	return c
}

// LimitThread leaves the calling thread, which must be locked for good, able to
// do for a command only what the command could. It also keeps what it needs to
// read the command's calls, and to bind a low port that --listen names.
func LimitThread(h *probe.Host) error {
	keep := CapsOf(h).keep | h.Caps&(1<<unix.CAP_SYS_PTRACE|1<<unix.CAP_NET_BIND_SERVICE)
	header, data := capabilities(keep)
	return unix.Capset(header, &data[0])
}

func capabilities(set uint32) (*unix.CapUserHeader, *[2]unix.CapUserData) {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &[2]unix.CapUserData{{Effective: set, Permitted: set}}
}

func (b *Sandbox) dropPrivilege(l *steps) {
	const name = "drop privileges"
	// With no_new_privs an exec gains nothing anyway; this makes it plain.
	for capability := 0; b.Caps.canBound && capability <= unix.CAP_LAST_CAP; capability++ {
		if uint64(b.Caps.keep)&(1<<capability) == 0 {
			l.add(name, unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, uintptr(capability)).optional = true
		}
	}
	header, data := capabilities(b.Caps.keep)
	l.add(name, unix.SYS_CAPSET, pointer(l, header), pointer(l, data))
	l.add(name, unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	if b.Shield {
		// Until its exec the child shares our memory, and so this flag.
		l.add(name, unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	}
}

func (b *Sandbox) loadFilter(l *steps) *step {
	var flags uintptr
	if b.Listen {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	return load(l, b.Filter, flags)
}

func load(l *steps, program []unix.SockFilter, flags uintptr) *step {
	described := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	return l.add(StepFilter, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, pointer(l, described))
}

func (b *Sandbox) enterCgroup(l *steps) {
	if b.Cgroup >= 0 {
		l.add("enter the cgroup", unix.SYS_WRITE, uintptr(b.Cgroup), l.text("0"), 1)
	}
}

// tighten never raises a limit.
func (b *Sandbox) tighten(l *steps) {
	lowest := map[int]spec.Rlimit{}
	for _, limit := range b.Rlimits {
		now, seen := lowest[limit.Resource]
		if !seen {
			now = spec.OwnRlimit(limit.Resource)
		}
		lowest[limit.Resource] = limit.Under(now)
		l.setRlimit(limit.Under(now))
	}
	for _, program := range b.Extra {
		load(l, program, 0)
	}
}
