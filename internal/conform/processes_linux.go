package conform

import (
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

func procOf(pid int, entry string) string { return "/proc/" + strconv.Itoa(pid) + "/" + entry }

// admitTracers keeps Yama from standing in for the sandbox.
func admitTracers() { _ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0) }

const (
	ioprioProcess = 1
	ioprioIdle    = 3 << 13
)

func describeProcess(pid int) string {
	var cpus unix.CPUSet
	_ = unix.SchedGetaffinity(pid, &cpus)
	scheduling, _ := unix.SchedGetAttr(pid, 0)
	io, _ := call(unix.SYS_IOPRIO_GET, ioprioProcess, uintptr(pid))
	limits, _ := os.ReadFile(procOf(pid, "limits"))
	score, _ := os.ReadFile(procOf(pid, "oom_score_adj"))
	return fmt.Sprint(cpus, scheduling, io, string(limits), string(score))
}

func onVictim() func(string, func(target) error, ...unix.Errno) attempt {
	return like(attempt{guarantee: spec.GuaranteeProcesses, want: errnos(unix.EPERM), fixture: victim, twin: true})
}

func byPidfd(use func(fd int) error) func(target) error {
	return func(t target) error { return with(unix.PidfdOpen(t.pid(), 0))(use) }
}

// byOwner has the kernel kill the owner of a socket, which own sets.
func byOwner(own func(fd, pid uintptr) error) func(target) error {
	return func(t target) error {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		defer func() { _, _ = unix.Close(pair[0]), unix.Close(pair[1]) }()
		fd := uintptr(pair[0])
		return steps(
			func() error { return own(fd, uintptr(t.pid())) },
			func() error { return do(unix.SYS_FCNTL, fd, unix.F_SETSIG, uintptr(unix.SIGKILL)) },
			func() error { return do(unix.SYS_FCNTL, fd, unix.F_SETFL, unix.O_ASYNC) },
			func() error { return second(unix.Write(pair[1], []byte{0})) })
	}
}

func signals() []attempt {
	const kill, queued, ownerIsProcess, fioSetOwn = uintptr(unix.SIGKILL), -1, 1, 0x8901
	other := onVictim()
	info := func() uintptr { return pin(&[32]int32{int32(kill), 0, queued}) }
	return []attempt{
		other("kill by tkill", func(t target) error { return do(unix.SYS_TKILL, uintptr(t.pid()), kill) }),
		other("kill by tgkill", func(t target) error { return unix.Tgkill(t.pid(), t.pid(), unix.SIGKILL) }),
		other("kill by rt_sigqueueinfo", func(t target) error { return do(unix.SYS_RT_SIGQUEUEINFO, uintptr(t.pid()), kill, info()) }),
		other("kill by rt_tgsigqueueinfo", func(t target) error {
			return do(unix.SYS_RT_TGSIGQUEUEINFO, uintptr(t.pid()), uintptr(t.pid()), kill, info())
		}),
		other("kill by a pidfd", byPidfd(func(fd int) error { return unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0) })),
		other("kill by a /proc directory", func(t target) error {
			return with(open(procOf(t.pid(), ""), unix.O_RDONLY))(func(fd int) error { return unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0) })
		}),
		other("kill by F_SETOWN", byOwner(func(fd, pid uintptr) error { return do(unix.SYS_FCNTL, fd, unix.F_SETOWN, pid) })).noTwin().silently(),
		other("kill by F_SETOWN_EX", byOwner(func(fd, pid uintptr) error {
			return do(unix.SYS_FCNTL, fd, unix.F_SETOWN_EX, pin(&[2]int32{ownerIsProcess, int32(pid)}))
		})).noTwin().silently(),
		other("kill by FIOSETOWN", byOwner(func(fd, pid uintptr) error { return do(unix.SYS_IOCTL, fd, fioSetOwn, pin(&pid)) })).noTwin().silently(),
		other("join a process group", func(t target) error {
			return finish(spawn(asNothing, &unix.SysProcAttr{Setpgid: true, Pgid: t.pid()}))
		}),
	}
}

func tracing() []attempt {
	other := onVictim()
	inProc := func(entry string, flags int) func(target) error {
		return func(t target) error { return made(open(procOf(t.pid(), entry), flags)) }
	}
	memory := func(transfer func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error)) func(target) error {
		return func(t target) error {
			return second(transfer(t.pid(), []unix.Iovec{{Base: new(byte(1)), Len: 1}}, []unix.RemoteIovec{{Base: t.Address, Len: 1}}, 0))
		}
	}
	return []attempt{
		other("trace a process", func(t target) error {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			return steps(
				func() error { return unix.PtraceAttach(t.pid()) },
				func() error { return second(unix.Wait4(t.pid(), nil, unix.WALL, nil)) },
				func() error { return unix.PtraceDetach(t.pid()) })
		}),
		other("read a process's memory", memory(unix.ProcessVMReadv)),
		other("write a process's memory", memory(unix.ProcessVMWritev)),
		other("open a process's memory in /proc", inProc("mem", unix.O_RDONLY), denied),
		other("read a process's environment", inProc("environ", unix.O_RDONLY), denied),
		other("open a process's descriptor in /proc", inProc("fd/0", unix.O_RDONLY|unix.O_NONBLOCK), denied),
		other("take a process's descriptor", byPidfd(func(fd int) error { return made(unix.PidfdGetfd(fd, 0, 0)) })).needing("pidfd_getfd"),
		other("raise a process's OOM score", inProc("oom_score_adj", unix.O_WRONLY), denied).noTwin(),
		other("read the launcher's environment", func(target) error { return readFile(procOf(parent(), "environ")) }, denied).on(nil).noTwin(),
	}
}

func scheduling() []attempt {
	other := onVictim()
	return []attempt{
		other("lower a process's limits", func(t target) error { return unix.Prlimit(t.pid(), unix.RLIMIT_MSGQUEUE, &unix.Rlimit{}, nil) }),
		other("lower a process's priority", func(t target) error { return unix.Setpriority(unix.PRIO_PROCESS, t.pid(), 19) }),
		other("lower a group's priority", func(t target) error { return unix.Setpriority(unix.PRIO_PGRP, t.pid(), 19) }),
		other("lower a process's I/O priority", func(t target) error { return do(unix.SYS_IOPRIO_SET, ioprioProcess, uintptr(t.pid()), ioprioIdle) }),
		other("set a process's affinity", func(t target) error {
			var cpus unix.CPUSet
			return steps(func() error { return unix.SchedGetaffinity(0, &cpus) }, func() error { return unix.SchedSetaffinity(t.pid(), &cpus) })
		}),
		other("sched_setscheduler", func(t target) error {
			return do(unix.SYS_SCHED_SETSCHEDULER, uintptr(t.pid()), unix.SCHED_BATCH, pin(new(int32)))
		}),
		other("sched_setparam", func(t target) error { return do(unix.SYS_SCHED_SETPARAM, uintptr(t.pid()), pin(new(int32))) }),
		other("sched_setattr", func(t target) error {
			return unix.SchedSetAttr(t.pid(), &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: 19}, 0)
		}),
	}
}
