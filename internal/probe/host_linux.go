package probe

import (
	"errors"
	"fmt"
	"strconv"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// Host is what the kernel, and whatever already confines us, offer.
type Host struct {
	ABI     int    // Landlock's; zero without it
	Yama    int    // the ptrace scope; zero without Yama
	CanTake bool   // pidfd_getfd is allowed
	Caps    uint32 // our effective capabilities, up to number 31

	noLandlock error
}

// Look asks the kernel. It is cheap enough for every launch.
func Look() *Host {
	h := &Host{CanTake: filter.CanTake()}
	if abi, err := ll.LandlockGetABIVersion(); err == nil {
		h.ABI = capABI(abi)
	} else {
		h.noLandlock = err
	}
	if fd, err := unix.Open("/proc/sys/kernel/yama/ptrace_scope", unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		scope := []byte{'0'}
		_, _ = unix.Read(fd, scope)
		_ = unix.Close(fd)
		h.Yama = int(scope[0] - '0')
	}
	var caps [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0]) == nil {
		h.Caps = caps[0].Effective
	}
	return h
}

// Capable reports whether we hold a capability.
func (h *Host) Capable(capability int) bool { return h.Caps&(1<<capability) != 0 }

// ReadsStrangers reports whether Yama lets a process like us read one that is not
// its descendant.
func (h *Host) ReadsStrangers() bool {
	return h.Yama == 0 || h.Yama < 3 && h.Capable(unix.CAP_SYS_PTRACE)
}

// ExecRemedy is the way to run where no supervisor can work.
const ExecRemedy = "run with no supervisor: gosandbox run --exec -- COMMAND\n" +
	"that waives teardown and refuses chmod and the like; add --waive metadata if the command needs them"

// Holds returns why a run cannot start here, as far as that can be told
// without starting one. supervised is false under --exec and inside a run.
func (h *Host) Holds(supervised bool) error {
	switch {
	case !h.Has(Files):
		return h.landlockProblem()
	case unix.Getuid() != unix.Geteuid() || unix.Getgid() != unix.Getegid():
		return &spec.Problem{
			Cause:  "cannot hold processes: the real and effective user or group differ",
			Remedy: "do not install gosandbox set-uid, or call it from a set-uid program",
		}
	case !supervised:
		return nil
	case h.Yama >= 3 || h.Yama == 2 && !h.Capable(unix.CAP_SYS_PTRACE):
		return &spec.Problem{
			Cause:  fmt.Sprintf("the supervisor cannot read the command's calls: kernel.yama.ptrace_scope is %d", h.Yama),
			Remedy: "set it to 1, or " + ExecRemedy,
		}
	case !ownProc():
		return &spec.Problem{
			Cause:  "the supervisor cannot read the command's calls: /proc is missing, or belongs to another pid namespace",
			Remedy: "mount proc on /proc, or " + ExecRemedy,
		}
	}
	return nil
}

// ownProc reports whether the ids in /proc are the ones that we use.
func ownProc() bool {
	var self [16]byte
	n, err := unix.Readlink("/proc/self", self[:])
	return err == nil && string(self[:n]) == strconv.Itoa(unix.Getpid())
}

func (h *Host) landlockProblem() error {
	cause, remedy := "this kernel has Landlock ABI 1, and 2 is the least", "use Linux 5.19 or later"
	switch {
	case errors.Is(h.noLandlock, unix.EOPNOTSUPP):
		cause, remedy = "Landlock is built into this kernel but turned off", "add landlock to the kernel's lsm= boot parameter"
	case h.noLandlock != nil:
		cause = fmt.Sprintf("this kernel has no Landlock, or an outer filter refuses it (%v)", h.noLandlock)
		remedy += ", built with CONFIG_SECURITY_LANDLOCK; in a container, allow the landlock_* calls"
	}
	return &spec.Problem{Cause: "cannot hold files: " + cause, Remedy: remedy + "\nfiles cannot be waived, so no command line works here"}
}
