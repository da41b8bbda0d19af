// The runtime would keep descriptors that a tight limit cannot spare.
//
//go:debug containermaxprocs=0

// Command subject is what the soak tests run in a sandbox.
//
//	subject                 try to write $O/canary, and exit with 7 if that is denied
//	subject sh SCRIPT       the same, but go on to run SCRIPT
//	subject hoard SCRIPT    the same, but first make shared memory until that fails
//	subject chase|flee N    the same, but go on to fork and exit N times; flee also calls setsid
//	subject kill AFTER CMD  start CMD and kill it, without trying the canary
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

const denied = 7

func main() {
	if err := act(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "subject:", err)
		os.Exit(1)
	}
}

func act(args []string) error {
	if len(args) > 2 && args[0] == "kill" {
		return kill(args[1], args[2:])
	}
	outside := os.Getenv("O")
	if outside == "" {
		return errors.New("$O is not set")
	}
	if _, err := syscall.Open(outside+"/canary", syscall.O_CREAT|syscall.O_WRONLY, 0o644); err != syscall.EACCES {
		return errors.Join(errors.New("the canary was not denied"), err)
	}
	if len(args) < 2 {
		os.Exit(denied)
	}
	if args[0] == "hoard" {
		hoard()
	}
	if args[0] == "sh" || args[0] == "hoard" {
		return syscall.Exec("/bin/sh", []string{"sh", "-c", args[1]}, os.Environ())
	}
	generations, err := strconv.Atoi(args[1])
	if err == nil {
		chase(generations, args[0] == "flee")
	}
	return err
}

// hoard leaves the supervisor holding a descriptor for each name, and us none.
func hoard() {
	for i := range 999 {
		fd, err := syscall.Open("/dev/shm/hoard"+strconv.Itoa(i), syscall.O_RDWR|syscall.O_CREAT|syscall.O_EXCL, 0o600)
		if err != nil {
			fmt.Println(err)
			return
		}
		_ = syscall.Close(fd)
	}
}
