package filter

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Action is what the filter does with a call.
type Action uint32

// The actions besides Refuse.
const (
	Allow Action = unix.SECCOMP_RET_ALLOW
	Trap  Action = unix.SECCOMP_RET_USER_NOTIF
)

// Refuse is the action that fails a call with errno.
func Refuse(errno unix.Errno) Action { return unix.SECCOMP_RET_ERRNO | Action(errno) }

// Errno is the error of an action that refuses, and zero for the others.
func (a Action) Errno() unix.Errno { return unix.Errno(a & unix.SECCOMP_RET_DATA) }

const classes = Control + 1

// Actions gives each class its action. One left out kills the caller.
type Actions [classes]Action

// Exception is an action for one call that comes before its class.
type Exception struct {
	Number int
	Action Action
	// If First is not zero, only calls with that first argument match.
	First uint32
}

// Program makes the seccomp program that takes these actions.
func (a *Actions) Program(exceptions ...Exception) []unix.SockFilter {
	return slices.Insert(layOut(nodes[:], spans[:], nativeArch, a), 0, except(exceptions)...)
}

// Only makes a program that allows all but the exceptions, to be stacked on
// the main one.
func Only(exceptions ...Exception) []unix.SockFilter {
	return append(except(exceptions), unix.SockFilter{Code: OpReturn, K: uint32(Allow)})
}

func except(exceptions []Exception) []unix.SockFilter {
	if len(exceptions) == 0 {
		return nil
	}
	// Another ABI's call may have the same number.
	program := []unix.SockFilter{
		{Code: OpLoad, K: OffsetArch},
		{Code: OpEqual, K: nativeArch, Jt: 1},
		{Code: OpReturn, K: uint32(Refuse(unix.ENOSYS))},
	}
	for _, e := range exceptions {
		var first []unix.SockFilter
		if e.First != 0 {
			first = []unix.SockFilter{{Code: OpLoad, K: offsetArgs}, {Code: OpEqual, K: e.First, Jf: 1}}
		}
		program = append(program,
			unix.SockFilter{Code: OpLoad, K: OffsetNumber},
			unix.SockFilter{Code: OpEqual, K: uint32(e.Number), Jf: uint8(len(first) + 1)})
		program = append(append(program, first...), unix.SockFilter{Code: OpReturn, K: uint32(e.Action)})
	}
	return program
}

// Decode reads a program as the kernel lays it out. compiled is a whole number
// of instructions.
func Decode(compiled []byte) []unix.SockFilter {
	program := make([]unix.SockFilter, len(compiled)/unix.SizeofSockFilter)
	_, _ = binary.Decode(compiled, binary.NativeEndian, program)
	return program
}

// Number is the number of the named call on this architecture.
func Number(name Name) (int, bool) {
	nr := slices.Index(names[:], name)
	return nr, nr >= 0 && name != ""
}

// Elsewhere reports whether a call exists, but is unknown on this architecture
// or to the table. A profile that denies it can be shared, as it never runs.
func Elsewhere(name string) bool { return strings.Contains(" "+foreignNames+" ", " "+name+" ") }

// Names lists the calls of this architecture.
func Names() []string {
	var all []string
	for _, name := range names {
		if name != "" {
			all = append(all, string(name))
		}
	}
	return all
}
