package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// race aims calls at a name or descriptor that another thread keeps turning from
// a file of ours to the victim, which is called "file", and back. It prints whether
// some calls succeeded, and whether some were denied.
func race(kind string, rounds int, victimDir string) {
	check(os.Mkdir("own", 0o700))
	check(os.WriteFile("own/file", nil, 0o600))
	victim := victimDir + "/file"
	exchange := func(a, b string) func(int) {
		return func(int) { check(unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)) }
	}
	var swap func(turn int)
	var calls [][]uintptr
	switch kind {
	case "path": // the names differ in their first eight bytes
		check(os.Symlink(victim, "theirs"))
		name := new([2]uint64)
		words := [2][8]byte{[8]byte([]byte("own/file")), [8]byte([]byte("./theirs"))}
		swap = func(turn int) { atomic.StoreUint64(&name[0], *(*uint64)(unsafe.Pointer(&words[turn%2]))) }
		calls = byName(pin(name))
	case "link":
		check(os.Symlink(victim, "theirs"))
		swap, calls = exchange("own/file", "theirs"), byName(text("own/file"))
	case "directory":
		check(os.Symlink(victimDir, "theirs"))
		swap, calls = exchange("own", "theirs"), byName(text("own/file"))
	case "descriptor":
		files := [2]int{must(unix.Open("own/file", unix.O_RDONLY, 0)), must(unix.Open(victim, unix.O_RDONLY, 0))}
		fd := must(unix.Dup(files[0]))
		swap = func(turn int) { check(unix.Dup3(files[turn%2], fd, 0)) }
		calls = byDescriptor(uintptr(fd))
	}
	swap(0)
	go func() {
		for turn := 1; ; turn++ {
			swap(turn)
			call(unix.SYS_SCHED_YIELD) // the supervisor needs a core too
		}
	}()
	seen := map[unix.Errno]int{}
	for round := 0; round < rounds || seen[0] == 0; round++ {
		c := calls[round%len(calls)]
		seen[call(c[0], c[1:]...)]++
	}
	fmt.Println("succeeded:", seen[0] > 0, "denied:", seen[unix.EACCES] > 0)
}

func byName(name uintptr) [][]uintptr {
	return [][]uintptr{
		{unix.SYS_FCHMODAT, cwd, name, 0o666},
		{unix.SYS_FCHOWNAT, cwd, name, uintptr(os.Getuid()), uintptr(os.Getgid()), 0},
		{unix.SYS_UTIMENSAT, cwd, name, pin(&[4]int64{1, 0, 1, 0}), 0},
		{unix.SYS_SETXATTR, name, text("user.race"), text("x"), 1, 0},
		{unix.SYS_TRUNCATE, name, 0},
	}
}

func byDescriptor(fd uintptr) [][]uintptr {
	return [][]uintptr{
		{unix.SYS_FCHMOD, fd, 0o666},
		{unix.SYS_FCHOWN, fd, uintptr(os.Getuid()), uintptr(os.Getgid())},
		{unix.SYS_UTIMENSAT, fd, 0, pin(&[4]int64{1, 0, 1, 0}), 0},
		{unix.SYS_FSETXATTR, fd, text("user.race"), text("x"), 1, 0},
		{unix.SYS_FCHMODAT, cwd, text(fmt.Sprint("/proc/self/fd/", fd)), 0o666},
	}
}
