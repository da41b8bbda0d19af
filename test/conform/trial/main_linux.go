// Command trial is the program that the conformance tests run.
//
//	trial suite LAUNCHER [GUARANTEE...]  the suite's results, as gob, leaving those guarantees out
//	trial race KIND ROUNDS VICTIM        change metadata while a thread swaps what is named
//	trial differ SEED CALLS              make random metadata calls, and print what each did
//	trial listening COMMAND...           run a command under a seccomp listener
package main

import (
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/conform"
)

func main() {
	log.SetFlags(log.Lshortfile)
	switch args := os.Args[2:]; os.Args[1] {
	case conform.Argument:
		check(conform.Serve(args, os.Stdin, os.Stdout))
	case "suite":
		suite(args[0], args[1:])
	case "race":
		race(args[0], must(strconv.Atoi(args[1])), args[2])
	case "differ":
		differ(must(strconv.ParseUint(args[0], 10, 64)), must(strconv.Atoi(args[1])))
	case "listening":
		listening(args)
	default:
		log.Fatal("no such trial: ", os.Args[1])
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// listening does what WSL2 does: it holds a listener, on a filter that allows everything.
func listening(command []string) {
	runtime.LockOSThread()
	check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	allow := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&allow))); errno != 0 {
		log.Fatal(errno)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	check(cmd.Start())
	_ = cmd.Wait()
	os.Exit(cmd.ProcessState.ExitCode())
}

// pinned keeps alive what raw calls point to.
var pinned []unsafe.Pointer

func pin[T any](v *T) uintptr {
	pinned = append(pinned, unsafe.Pointer(v))
	return uintptr(unsafe.Pointer(v))
}

func text(s string) uintptr { return pin(&append([]byte(s), 0)[0]) }

func call(number uintptr, args ...uintptr) unix.Errno {
	var a [6]uintptr
	copy(a[:], args)
	_, _, errno := unix.Syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5])
	return errno
}

const cwd = ^uintptr(-unix.AT_FDCWD - 1)
