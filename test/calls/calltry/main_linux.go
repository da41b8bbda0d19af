// Command calltry attempts each OP=ARG of its arguments, and prints the outcomes
// on one line: ok, or the errno's name. With "signals" alone it prints each
// signal that it gets, until SIGTERM.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/wire"
)

func main() {
	if os.Args[1] == "signals" {
		listSignals()
	}
	var outcomes []string
	for _, arg := range os.Args[1:] {
		op, item, _ := strings.Cut(arg, "=")
		outcome := "ok"
		if err := attempt(op, item); err != nil {
			outcome = err.Error()
			if errno, ok := errors.AsType[unix.Errno](err); ok {
				outcome = unix.ErrnoName(errno)
			}
		}
		outcomes = append(outcomes, outcome)
	}
	fmt.Println(strings.Join(outcomes, " "))
}

func attempt(op, item string) (err error) {
	// A process id below 2 would name our group, everybody or init.
	least, numeric := map[string]int{"signal": 2, "renice": 2, "setpgid": 0, "tcp": 1, "udp": 1, "promise": 1}[op]
	number, notNumber := strconv.Atoi(item)
	if numeric && (notNumber != nil || number < least) {
		return fmt.Errorf("%s cannot take %q", op, item)
	}
	loopback := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: number}
	switch op {
	case "read":
		_, err = os.ReadFile(item)
	case "write":
		err = os.WriteFile(item, nil, 0o644)
	case "truncate":
		err = unix.Truncate(item, 0)
	case "chmod":
		err = unix.Chmod(item, 0o644)
	case "rename", "link":
		from, to, _ := strings.Cut(item, ":")
		err = map[string]func(string, string) error{"rename": unix.Rename, "link": unix.Link}[op](from, to)
	case "tcp":
		err = connect(unix.AF_INET, unix.SOCK_STREAM, loopback)
	case "udp":
		err = connect(unix.AF_INET, unix.SOCK_DGRAM, loopback)
	case "unix":
		err = connect(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: item})
	case "signal":
		err = unix.Kill(number, unix.SIGWINCH)
	case "renice":
		err = unix.Setpriority(unix.PRIO_PROCESS, number, 19)
	case "setsid":
		_, err = unix.Setsid()
	case "setpgid":
		err = unix.Setpgid(0, number)
	case "promise":
		err = promise(number)
	case "channel":
		err = garble(item)
	default:
		err = errors.New("unknown: " + op)
	}
	return err
}

func connect(domain, kind int, to unix.Sockaddr) error {
	fd, err := unix.Socket(domain, kind, 0)
	for again := err == nil; again; again = err == unix.EINTR {
		err = unix.Connect(fd, to)
	}
	return err
}

// promise starts a request of so many MiB, and leaves it unfinished. The
// supervisor has either read or refused it by the time that the write returns.
func promise(mebibytes int) error {
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, filter.ControlOp, 0, 0)
	if errno != 0 {
		return errno
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	// A real message's header, then less than it announces.
	go func() { _ = (&wire.Conn[string, string]{FD: pair[0]}).Send(new(strings.Repeat("x", mebibytes<<20))) }()
	start := make([]byte, 1<<20)
	if _, err := unix.Read(pair[1], start); err != nil {
		return err
	}
	for len(start) > 0 && (err == nil || err == unix.EINTR) {
		var n int
		n, err = unix.SendmsgN(int(fd), start, nil, nil, unix.MSG_NOSIGNAL)
		start = start[max(n, 0):]
	}
	if err != nil {
		return errors.New("refused")
	}
	return nil
}

// garble sends text to the supervisor where a nested launcher sends its request,
// and succeeds if the supervisor hangs up.
func garble(text string) error {
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, filter.ControlOp, 0, 0)
	if errno != 0 {
		return errno
	}
	channel := os.NewFile(fd, "channel")
	if _, err := channel.WriteString(text); err != nil {
		return err
	}
	if _, err := channel.Read(make([]byte, 1)); err != io.EOF {
		return cmp.Or(err, errors.New("answered"))
	}
	return nil
}

func listSignals() {
	got := make(chan os.Signal, 64)
	signal.Notify(got, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH)
	fmt.Println("ready")
	for sig := range got {
		fmt.Println(unix.SignalName(sig.(unix.Signal)))
		if sig == unix.SIGTERM {
			os.Exit(7)
		}
	}
}
