package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/bwrap"
	"gosandbox/internal/darwin"
	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

// bubblewrap runs one of bubblewrap's command lines, and fails with its status.
func bubblewrap(args []string, c spec.Caller) (launch.Result, error) {
	result, err := translateAndRun(args, c)
	if err == nil {
		return result, nil
	}
	return result, &spec.Problem{Cause: err.Error(), Remedy: spec.RemedyOf(err), Status: bwrap.Status}
}

func translateAndRun(args []string, c spec.Caller) (result launch.Result, err error) {
	if runtime.GOOS != "linux" {
		return result, darwin.Unsupported("bwrap", "its command lines describe Linux's mounts", "use gosandbox run")
	}
	t, err := bwrap.Translate(args, bwrap.Caller{Caller: c, UID: os.Getuid(), GID: os.Getgid(), FDs: leftOpen(), Read: readAndClose})
	if err != nil {
		return result, err
	}
	if t.Spec == nil {
		_, err = fmt.Print(t.Text)
		return result, err
	}
	info, status := aside(t.InfoFD), aside(t.StatusFD)
	started := false
	request := launch.Request{Spec: t.Spec, Caller: c, Say: say}
	request.Started = func(pid int) {
		started = true
		for _, note := range request.Spec.Notes {
			say(note)
		}
		tell(info, "{\n    \"child-pid\": %d\n}\n", pid)
		_ = unix.Close(info)
		tell(status, "{ \"child-pid\": %d }\n", pid)
	}
	result, err = launch.Run(request)
	if !started && launch.StatusOf(err) == spec.StatusFailure {
		// Trying is the one sure way, and the quickest, to learn that namespaces are forbidden.
		if request.Spec = t.WithoutScratch(c); request.Spec != nil {
			result, err = launch.Run(request)
		}
	}
	if err == nil {
		tell(status, "{ \"exit-code\": %d }\n", result.Code)
	}
	return result, err
}

// leftOpen lists the caller's descriptors above 2. Ours are close-on-exec.
func leftOpen() (fds []int) {
	entries, _ := os.ReadDir("/dev/fd") // without /proc the launch is refused
	for _, e := range entries {
		fd, _ := strconv.Atoi(e.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// aside moves a descriptor to where the command will not get it, and the
// launcher will not close it. A standard stream stays open as well.
func aside(fd int) int {
	if fd < 0 {
		return fd
	}
	moved, _ := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if fd > unix.Stderr {
		_ = unix.Close(fd)
	}
	return moved
}

func readAndClose(fd int, limit int64) ([]byte, error) {
	f := os.NewFile(uintptr(aside(fd)), "descriptor "+strconv.Itoa(fd))
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, limit))
}

// tell writes a line of status. A reader that has gone does not end the run.
func tell(fd int, format string, number int) {
	if fd >= 0 {
		_, _ = unix.Write(fd, fmt.Appendf(nil, format, number))
	}
}
