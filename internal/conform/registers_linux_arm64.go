package conform

import (
	"runtime"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// registers is the writes by which a tracer could change a call behind the filter.
func registers() []attempt {
	write := like(attempt{guarantee: spec.GuaranteeProcesses, want: errnos(unix.EPERM)})
	const callNumber = 0x404 // NT_ARM_SYSTEM_CALL
	return []attempt{
		write("write a traced call's registers", rewriteAtEntry(unix.NT_PRSTATUS)),
		write("write a traced call's number", rewriteAtEntry(callNumber)),
	}
}

// rewriteAtEntry stops a child at its first call, and writes back what it read of a set.
func rewriteAtEntry(set uintptr) func(target) error {
	return func(target) error {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		child, err := spawn(asNothing, &unix.SysProcAttr{Ptrace: true})
		if err != nil {
			return err
		}
		defer func() { _ = finish(child, child.Kill()) }()
		stopped := func() error { return second(unix.Wait4(child.Pid, nil, 0, nil)) }
		values := pin(&[2]uintptr{pin(new([512]byte)), 512}) // the read cuts it to size
		return steps(stopped, func() error { return unix.PtraceSyscall(child.Pid, 0) }, stopped,
			func() error { return do(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(child.Pid), set, values) },
			func() error { return do(unix.SYS_PTRACE, unix.PTRACE_SETREGSET, uintptr(child.Pid), set, values) })
	}
}
