package table

import "gosandbox/internal/filter"

// Newer is calls that libseccomp may not know yet. They are unknown to us too.
const Newer = `statmount listmount lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal
	setxattrat getxattrat listxattrat removexattrat open_tree_attr file_getattr file_setattr listns`

// plain lists the calls whose arguments do not matter.
func plain() []Row {
	return []Row{
		// Descriptors, which were judged when they were opened.
		row(filter.Ordinary, `read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2
			close close_range dup dup2 dup3 lseek pipe pipe2 flock ftruncate fallocate
			sendfile splice tee vmsplice copy_file_range readahead fadvise64 getdents getdents64
			fsync fdatasync sync syncfs sync_file_range memfd_create
			io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents`),
		// Facts about files, which are not promised to be hidden.
		row(filter.Ordinary, `stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
			readlink readlinkat name_to_handle_at getcwd chdir fchdir umask
			getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr
			inotify_init inotify_init1 inotify_add_watch inotify_rm_watch`),
		// Waiting, and time. Setting the clock needs a capability.
		row(filter.Ordinary, `poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl
			epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 futex futex_waitv pause sched_yield
			nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times adjtimex clock_adjtime
			alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete
			timerfd_create timerfd_settime timerfd_gettime`),
		// The process's own memory.
		row(filter.Ordinary, `brk mmap munmap mremap mprotect msync mincore madvise remap_file_pages membarrier
			mlock mlock2 munlock mlockall munlockall mbind set_mempolicy get_mempolicy set_mempolicy_home_node
			pkey_alloc pkey_free pkey_mprotect`),
		// The process's own life, signals and identity. With no capability
		// it can take no other user's id.
		row(filter.Ordinary, `fork vfork execveat exit exit_group wait4 waitid restart_syscall
			prctl arch_prctl personality rseq set_tid_address set_robust_list set_thread_area get_thread_area
			rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend
			sigaltstack signalfd signalfd4
			getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getresuid getresgid getgroups
			setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups capget capset
			landlock_create_ruleset landlock_add_rule landlock_restrict_self`),
		// Facts about the machine and its processes.
		row(filter.Ordinary, `uname sysinfo getcpu getrandom getrlimit getrusage getpriority ioprio_get pidfd_open
			sched_getaffinity sched_getparam sched_getscheduler sched_getattr sched_rr_get_interval
			sched_get_priority_max sched_get_priority_min`),
		// Landlock keeps these inside the sandbox, on every ABI.
		row(filter.Ordinary, `ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd kcmp
			get_robust_list move_pages migrate_pages`),

		// Ways around Landlock or seccomp, and the machine's administration.
		row(filter.Forbidden, `io_uring_setup io_uring_enter io_uring_register bpf userfaultfd open_by_handle_at
			fanotify_init fanotify_mark setns chroot pivot_root mount umount2
			open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr
			init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff acct
			sethostname setdomainname settimeofday clock_settime syslog vhangup iopl ioperm quotactl quotactl_fd`),
	}
}
