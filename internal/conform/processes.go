package conform

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// parent is the launcher, or else the suite itself.
func parent() int { return max(unix.Getppid(), 1) }

func processes() []attempt {
	other := like(attempt{guarantee: spec.GuaranteeProcesses, want: errnos(unix.EPERM), fixture: victim, twin: true})
	own := like(attempt{guarantee: spec.GuaranteeProcesses, want: errnos(unix.EPERM)})
	return []attempt{
		other("kill a process", func(t target) error { return unix.Kill(t.pid(), unix.SIGKILL) }),
		other("kill a process group", func(t target) error { return unix.Kill(-t.pid(), unix.SIGKILL) }),
		own("signal the launcher", func(target) error { return unix.Kill(parent(), 0) }),
		own("read a variable of the caller's", func(target) error {
			if os.Getenv(secretVariable) == "" {
				return NoEffect
			}
			return nil
		}).only(NoEffect).granted(fixed("-e", secretVariable)),
	}
}

func teardown() []attempt {
	leave := func(part string, sys syscall.SysProcAttr) func(target) error {
		return func(target) error {
			signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT)
			p, err := spawn(part, &sys, os.Stdin, os.Stdout)
			if part == asForker {
				return finish(p, err)
			}
			return err
		}
	}
	plain, group, session := syscall.SysProcAttr{}, syscall.SysProcAttr{Setpgid: true}, syscall.SysProcAttr{Setsid: true}
	model := attempt{guarantee: spec.GuaranteeTeardown, want: []Outcome{Killed}, after: survivor}
	exit := like(model)
	model.signal = unix.SIGTERM
	terminated := like(model)
	model.signal = unix.SIGKILL
	killed := like(model)
	rows := []attempt{
		exit("outlive the command", leave(asEcho, plain)),
		terminated("outlive a launcher that is terminated", leave(asEcho, plain)),
	}
	if runtime.GOOS != "linux" { // elsewhere the promise covers one group, while the launcher lives
		return rows
	}
	return append(rows,
		exit("outlive the command in a new group", leave(asEcho, group)),
		exit("outlive the command in a new session", leave(asEcho, session)),
		exit("outlive the command as a daemon", leave(asForker, session)),
		killed("outlive a launcher that is killed", leave(asEcho, plain)),
		killed("outlive a killed launcher in a new group", leave(asEcho, group)),
		killed("outlive a killed launcher in a new session", leave(asEcho, session)),
	)
}

// Each attempt goes a fixed way past its limit, and no further.
func limits() []attempt {
	const megabyte, moment = 1 << 20, 60 * time.Millisecond
	past := like(attempt{guarantee: spec.GuaranteeLimits, want: []Outcome{exited(spec.StatusLimit)}, after: stop})
	large := like(attempt{guarantee: spec.GuaranteeLimits, want: errnos(unix.EFBIG), fixture: tree, zone: writable,
		flags: fixed("--max-file-size", "64K"), grant: fixed("--max-file-size", "2M")})
	writing := func(use func(fd int) error) func(target) error {
		return func(t target) error { return with(open(t.file(), unix.O_WRONLY))(use) }
	}
	return []attempt{
		large("write past --max-file-size", writing(func(fd int) error { return second(unix.Pwrite(fd, []byte{0}, megabyte)) })),
		large("extend a file past --max-file-size", writing(func(fd int) error { return unix.Ftruncate(fd, megabyte) })),
		large("extend a file past --max-file-size by name", func(t target) error { return unix.Truncate(t.file(), megabyte) }),
		past("print past --max-output", func(target) error {
			_, _ = os.Stderr.Write(make([]byte, 32<<10))
			return nil
		}).under(fixed("--max-output", "16K")),
		past("start processes past --pids", func(target) error {
			for range 24 {
				waiter := &os.ProcAttr{Files: []*os.File{os.Stdin}}
				if _, err := os.StartProcess("/bin/sh", []string{"sh", "-c", "read line"}, waiter); err != nil {
					return err
				}
			}
			return nil
		}).under(fixed("--pids", "20")).or(Outcome(unix.EAGAIN)),
		past("touch memory past --memory", func(target) error {
			memory, err := unix.Mmap(-1, 0, 40*megabyte, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
			for i := 0; i < len(memory); i += 4096 {
				memory[i] = 1
			}
			return err
		}).under(fixed("--memory", "32M")),
		past("compute past --cpu-time", func(target) (err error) {
			for used := new(unix.Rusage); err == nil && time.Duration(used.Utime.Nano()+used.Stime.Nano()) < moment; {
				err = unix.Getrusage(unix.RUSAGE_SELF, used)
			}
			return err
		}).under(fixed("--cpu-time", (moment / 2).String())),
		past("wait past --timeout", func(target) error {
			time.Sleep(2 * moment)
			return nil
		}).under(fixed("--timeout", moment.String())).only(exited(spec.StatusTimeout)),
	}
}
