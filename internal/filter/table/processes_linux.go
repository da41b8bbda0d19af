package table

import (
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

const (
	namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	ioprioProcess = 1
	oldSetOptions = 21 // PTRACE_OLDSETOPTIONS
	scheduling    = "sched_setaffinity sched_setparam sched_setscheduler sched_setattr"
)

func processes() []Row {
	return slices.Concat([]Row{
		// clone3 hides its flags, so it is left unknown. Callers fall back.
		row(filter.Ordinary, "clone", lacks(0, namespaces)),
		row(filter.Ordinary, "unshare", lacks(0, namespaces|unix.CLONE_NEWTIME)),
		row(filter.Forbidden, "clone unshare"),

		row(filter.Group, "setsid setpgid"),
		row(filter.Trace, "ptrace", is(0, unix.PTRACE_SETOPTIONS), has(3, unix.PTRACE_O_TRACEEXIT)),
		row(filter.Trace, "ptrace", is(0, oldSetOptions), has(3, unix.PTRACE_O_TRACEEXIT)),
		row(filter.Trace, "ptrace", is(0, unix.PTRACE_SEIZE), has(3, unix.PTRACE_O_TRACEEXIT)),
		row(filter.Signal, "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"),
		row(filter.Async, "fcntl", is(1, unix.F_SETFL), has(2, unix.O_ASYNC)),
	}, each(filter.Async, "fcntl", 1, []uint64{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETSIG}), []Row{
		// These hold up whoever opens the file, a holder's child at its exec too.
		row(filter.Forbidden, "fcntl", is(1, unix.F_SETLEASE), is(2, unix.F_WRLCK)),
		row(filter.Forbidden, "fcntl", is(1, unix.F_SETDELEG)),
		row(filter.Ordinary, "fcntl"),

		// The kernel has no use for this limit. It marks a call's members.
		row(filter.Forbidden, "setrlimit", is(0, unix.RLIMIT_LOCKS)),
		row(filter.Forbidden, "prlimit64", is(1, unix.RLIMIT_LOCKS), nonNull(2)),
		row(filter.Ordinary, "prlimit64 "+scheduling, is(0, 0)),
		row(filter.Process, "prlimit64", nonNull(2)),
		row(filter.Ordinary, "prlimit64 setrlimit"),
		row(filter.Ordinary, "setpriority", is(0, unix.PRIO_PROCESS), is(1, 0)),
		row(filter.Ordinary, "ioprio_set", is(0, ioprioProcess), is(1, 0)),
		row(filter.Process, "setpriority ioprio_set "+scheduling),

		// Once our listener has closed, a survivor's own could let every
		// trapped call through.
		row(filter.Control, "seccomp", is(0, filter.ControlOp)),
		row(filter.NewListener, "seccomp", has(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
		row(filter.Ordinary, "seccomp"),

		row(filter.SysVIPC, "shmget shmat shmctl shmdt semget semop semctl semtimedop msgget msgsnd msgrcv msgctl"),
		// Before Linux 6.10.3 this takes the parent out of its Landlock domain.
		row(filter.Forbidden, "keyctl", is(0, unix.KEYCTL_SESSION_TO_PARENT)),
		row(filter.HostIPC, `add_key request_key keyctl
			mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr`),
		row(filter.Perf, "perf_event_open"),
	})
}

// registers keeps a tracer from changing a call that is under way. Before a fix of
// July 2026, arm64 would run it with a first argument that the filter had not seen.
func registers(a Arch) []Row {
	if a.Name != "arm64" {
		return nil
	}
	const callNumber = 0x404 // NT_ARM_SYSTEM_CALL
	stopsUnseen := bits(3, unix.PTRACE_O_TRACESECCOMP|unix.PTRACE_O_TRACEEXEC, unix.PTRACE_O_TRACESECCOMP)
	return slices.Concat([]Row{
		row(filter.Registers, "ptrace", is(0, unix.PTRACE_SETREGSET), is(2, unix.NT_PRSTATUS)),
		// The supervisor tells by this number whether a call is under way.
		row(filter.Forbidden, "ptrace", is(0, unix.PTRACE_SETREGSET), is(2, callNumber)),
	},
		// A thread that execs takes the first thread's id. With no stop there, it
		// could be in a call by the time that a write judged for the other goes on.
		each(filter.Forbidden, "ptrace", 0, []uint64{unix.PTRACE_SETOPTIONS, unix.PTRACE_SEIZE}, stopsUnseen))
}
