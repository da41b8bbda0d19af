// Command indocker runs a command under Docker's default seccomp profile and
// capabilities, with no container:
//
//	indocker COMMAND [ARG...]
package main

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// capabilities is what Docker leaves a container.
var capabilities = map[uintptr]string{
	unix.CAP_CHOWN: "CAP_CHOWN", unix.CAP_DAC_OVERRIDE: "CAP_DAC_OVERRIDE", unix.CAP_FSETID: "CAP_FSETID",
	unix.CAP_FOWNER: "CAP_FOWNER", unix.CAP_MKNOD: "CAP_MKNOD", unix.CAP_NET_RAW: "CAP_NET_RAW",
	unix.CAP_SETGID: "CAP_SETGID", unix.CAP_SETUID: "CAP_SETUID", unix.CAP_SETFCAP: "CAP_SETFCAP",
	unix.CAP_SETPCAP: "CAP_SETPCAP", unix.CAP_NET_BIND_SERVICE: "CAP_NET_BIND_SERVICE",
	unix.CAP_SYS_CHROOT: "CAP_SYS_CHROOT", unix.CAP_KILL: "CAP_KILL", unix.CAP_AUDIT_WRITE: "CAP_AUDIT_WRITE",
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: indocker COMMAND [ARG...]")
	}
	log.Fatal("indocker: ", become(os.Args[1:]))
}

func become(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	bounding := &specs.LinuxCapabilities{Bounding: slices.Collect(maps.Values(capabilities))}
	profile, err := seccomp.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: bounding}})
	if err != nil {
		return err
	}
	program, err := compile(profile)
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the filter and the capabilities are this thread's
	if err := dropPrivilege(); err != nil {
		return fmt.Errorf("dropping privilege: %w", err)
	}
	// Without CAP_SYS_ADMIN, as in a real container, a filter costs set-uid programs.
	if err = install(program); err == unix.EACCES {
		err = cmp.Or(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), install(program))
	}
	if err != nil {
		return fmt.Errorf("loading the profile: %w", err)
	}
	return syscall.Exec(path, command, os.Environ())
}

func install(program []unix.SockFilter) error {
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return errno
	}
	return nil
}

// dropPrivilege takes effect at the exec. An ordinary user has nothing to drop.
func dropPrivilege() error {
	if os.Geteuid() != 0 {
		return nil
	}
	for c := uintptr(0); ; c++ {
		if capabilities[c] != "" {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); err == unix.EINVAL { // past the last
			return nil
		} else if err != nil {
			return err
		}
	}
}
