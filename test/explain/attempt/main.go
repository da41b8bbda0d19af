// Command attempt makes one system call, and exits with its errno.
package main

import (
	"errors"
	"os"
	"strconv"
	"syscall"
)

func main() {
	var errno syscall.Errno
	errors.As(attempt(os.Args[1], os.Args[2], os.Args[len(os.Args)-1]), &errno)
	os.Exit(int(errno))
}

func attempt(op, path, other string) error {
	switch op {
	case "open":
		flags, _ := strconv.Atoi(other)
		_, err := syscall.Open(path, flags, 0o644)
		return err
	case "mkdir":
		return syscall.Mkdir(path, 0o755)
	case "mkfifo":
		return syscall.Mkfifo(path, 0o644)
	case "symlink":
		return syscall.Symlink("anywhere", path)
	case "unlink":
		return syscall.Unlink(path)
	case "rmdir":
		return syscall.Rmdir(path)
	case "rename":
		return syscall.Rename(path, other)
	case "link":
		return syscall.Link(path, other)
	case "truncate":
		return syscall.Truncate(path, 0)
	case "chmod":
		return syscall.Chmod(path, 0o755)
	case "exec":
		return syscall.Exec(path, []string{path}, nil)
	case "bind", "connect":
		fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		if err != nil {
			return err
		} else if op == "bind" {
			return syscall.Bind(fd, &syscall.SockaddrUnix{Name: path})
		}
		return syscall.Connect(fd, &syscall.SockaddrUnix{Name: path})
	}
	return syscall.EINVAL
}
