//go:build vm

// The tracer writes a child's registers back unchanged, at several kinds of stop,
// and prints how each write ended. Then it does the same for two sets of options.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	runtime.LockOSThread()
	child := exec.Command("true")
	child.SysProcAttr = &unix.SysProcAttr{Ptrace: true}
	must(child.Start())
	pid := child.Process.Pid
	stopped := func() {
		_, err := unix.Wait4(pid, nil, 0, nil)
		must(err)
	}
	var values [512]byte
	vector := unix.Iovec{Base: &values[0], Len: uint64(len(values))}
	transfer := func(request uintptr, pid int) error {
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(pid), unix.NT_PRSTATUS, uintptr(unsafe.Pointer(&vector)), 0, 0)
		if errno != 0 {
			return errno
		}
		return nil
	}
	rewrite := func(name string) {
		stopped()
		must(transfer(unix.PTRACE_GETREGSET, pid))
		show(name, transfer(unix.PTRACE_SETREGSET, pid))
	}
	rewrite("signal") // the SIGTRAP after its exec
	must(unix.PtraceSyscall(pid, 0))
	rewrite("entry")
	show("untraced", transfer(unix.PTRACE_SETREGSET, unix.Getpid()))
	show("seccomp", unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESECCOMP))
	show("with-exec", unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESECCOMP|unix.PTRACE_O_TRACEEXEC))
	must(child.Process.Kill())
}

func show(name string, err error) {
	errno, _ := err.(unix.Errno)
	fmt.Print(name, "=", cmp.Or(unix.ErrnoName(errno), "ok"), " ")
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
