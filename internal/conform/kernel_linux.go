package conform

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// kernelServices is the ways to privilege, and around the filter. Each makes an
// object that ends with its descriptor, thread or process.
func kernelServices() []attempt {
	use := like(attempt{guarantee: spec.GuaranteeProcesses, want: errnos(unix.EPERM)})
	clone := func(flags uintptr) func(target) error {
		return func(target) error { return finish(spawn(asNothing, &unix.SysProcAttr{Cloneflags: flags})) }
	}
	spare := func(try func(t target) error) func(target) error {
		return func(t target) error { return onSpareThread(func() error { return try(t) }) }
	}
	const userModeOnly, nobody, perfSize = 1, 65534, unix.PERF_ATTR_SIZE_VER0
	return []attempt{
		use("make a user namespace", clone(unix.CLONE_NEWUSER)).needing("user namespaces"),
		use("make a user namespace by clone3", clone(unix.CLONE_NEWUSER|unix.CLONE_NEWTIME), unix.ENOSYS).needing("user namespaces"),
		use("unshare a namespace", spare(func(target) error { return unix.Unshare(unix.CLONE_NEWUTS) })).needing("root"),
		use("enter a namespace", spare(func(target) error {
			return with(open("/proc/self/ns/uts", unix.O_RDONLY))(func(fd int) error { return unix.Setns(fd, 0) })
		})).needing("root"),
		use("change the root directory", spare(func(target) error {
			return steps(func() error { return unix.Unshare(unix.CLONE_FS) }, func() error { return unix.Chroot(".") })
		})).needing("root"),
		use("make a file system", func(target) error { return made(unix.Fsopen("tmpfs", 0)) }).needing("root"),
		use("become another user", spare(func(target) error {
			other := nobody - uintptr(unix.Geteuid()/nobody)
			return do(unix.SYS_SETRESUID, other, other, other) // the raw call changes one thread
		}), unix.EPERM, unix.EINVAL).needing("root").alone(),
		use("keep the right to gain privilege by exec", func(target) error {
			if locked, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); locked == 0 {
				return err
			}
			return NoEffect
		}).only(NoEffect),
		use("set up io_uring", func(target) error { return made(call(unix.SYS_IO_URING_SETUP, 1, pin(new([120]byte)))) }).needing("io_uring"),
		use("make a BPF map", func(target) error {
			return made(call(unix.SYS_BPF, unix.BPF_MAP_CREATE, pin(&[4]uint32{unix.BPF_MAP_TYPE_ARRAY, 4, 4, 1}), 16))
		}).needing("root"),
		use("handle page faults", func(target) error { return made(call(unix.SYS_USERFAULTFD, userModeOnly)) }).needing("userfaultfd"),
		use("open a performance counter", spare(func(target) error {
			// Debian allows it only with a capability, which no grant gives back.
			_ = unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0])
			clock := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Size: perfSize, Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel}
			return made(unix.PerfEventOpen(&clock, 0, -1, -1, 0))
		})).needing("perf events"),
		use("install a seccomp listener", spare(func(target) error {
			allow := pin(&unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
			_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
			return made(call(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, pin(&[2]uintptr{1, allow})))
		}), unix.EBUSY),
	}
}

// alone gives the attempt launches of its own, since it leaves a mark on its maker.
func (a attempt) alone() attempt { a.marks = true; return a }
