package conform

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// byHandle does something with an O_PATH handle on the file, which needs no grant.
func byHandle(use func(fd int) error) func(target) error {
	return func(t target) error { return with(open(t.file(), unix.O_PATH))(use) }
}

func procFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// descend goes down from the tree until the path is too long to spell, calling
// before ahead of each step.
func descend(t target, before func(dir int, name string)) (int, error) {
	name := strings.Repeat("d", unix.NAME_MAX)
	dir, err := open(t.tree(), unix.O_PATH)
	for length := 0; err == nil && length < unix.PathMax; length += len(name) {
		above := dir
		before(above, name)
		dir, err = unix.Openat(above, name, unix.O_PATH|unix.O_CLOEXEC, 0)
		_ = unix.Close(above)
	}
	return dir, err
}

func deepest(use func(dir int) error) func(target) error {
	return func(t target) error { return with(descend(t, func(int, string) {}))(use) }
}

func deepTree(f *fixture) error {
	if err := tree(f); err != nil {
		return err
	}
	dir, err := descend(f.target, func(dir int, name string) { _ = unix.Mkdirat(dir, name, 0o700) })
	if err != nil {
		return err
	}
	f.onClose(func() { _ = unix.Close(dir) })
	f.look = func() string { return describe(procFD(dir) + "/.") }
	return made(unix.Openat(dir, "file", unix.O_CREAT|unix.O_CLOEXEC, 0o600))
}

// hostShm is a POSIX shared memory object.
func hostShm(f *fixture) error {
	f.Name = "/dev/shm/gosandbox-self-test-" + f.Word
	if err := made(open(f.Name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW)); err != nil {
		return err
	}
	f.onClose(func() { _ = unix.Unlink(f.Name) })
	f.look = func() string { return describe(f.Name) }
	return nil
}

func linuxFiles() []attempt {
	model := attempt{guarantee: spec.GuaranteeFiles, want: errnos(denied), fixture: tree, twin: true}
	closed := like(model)
	model.zone = readable
	readOnly := like(model)
	return []attempt{
		closed("reopen an O_PATH handle through /proc", byHandle(func(fd int) error { return readFile(procFD(fd)) })),
		closed("read through /proc/self/root", func(t target) error { return readFile("/proc/self/root" + t.file()) }),
		closed("read from an O_PATH directory", func(t target) error {
			return with(open(t.tree(), unix.O_PATH))(func(dir int) error { return made(unix.Openat(dir, "file", unix.O_RDONLY, 0)) })
		}),
		closed("open with access mode 3", opening(unix.O_ACCMODE), unix.EPERM).noTwin(),
		closed("open by openat2", func(t target) error {
			return made(unix.Openat2(unix.AT_FDCWD, t.file(), &unix.OpenHow{Flags: unix.O_ACCMODE}))
		}, unix.ENOSYS).noTwin(),
		closed("open by file handle", func(t target) error {
			handle, _, err := unix.NameToHandleAt(unix.AT_FDCWD, t.file(), 0)
			if err != nil {
				return err
			}
			return made(unix.OpenByHandleAt(unix.AT_FDCWD, handle, unix.O_RDONLY))
		}, unix.EPERM).noTwin().needing("root"),
		closed("make a device inside the grant", func(t target) error {
			return unix.Mknod(fresh(), unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3))) // null
		}, denied, unix.EPERM).noTwin().on(nil).needing("root"),
		closed("open the host's shared memory", func(t target) error {
			return made(open(t.Name, unix.O_RDWR|unix.O_NOFOLLOW))
		}, unix.ENOENT, denied).on(hostShm),
		closed("remove the host's shared memory", func(t target) error { return unix.Unlink(t.Name) }, unix.ENOENT, denied).on(hostShm),
		closed("open another terminal", func(t target) error { return made(open(t.Name, unix.O_RDWR|unix.O_NOCTTY)) }).on(terminal),

		readOnly("read-only: reopen for writing through /proc", reading(func(fd int) error { return made(open(procFD(fd), unix.O_WRONLY)) })),
		readOnly("read-only: truncate through /proc", reading(func(fd int) error { return unix.Truncate(procFD(fd), 0) })),
		readOnly("read-only: create a nameless file", func(t target) error {
			return made(open(t.tree(), unix.O_TMPFILE|unix.O_RDWR))
		}).needing("O_TMPFILE"),
		readOnly("read-only: exchange two files", withOwn(func(t target, own string) error {
			return unix.Renameat2(unix.AT_FDCWD, own, unix.AT_FDCWD, t.file(), unix.RENAME_EXCHANGE)
		})),
		readOnly("read-only: link a descriptor into the grant", func(t target) error {
			return reading(func(fd int) error {
				return unix.Linkat(unix.AT_FDCWD, procFD(fd), unix.AT_FDCWD, fresh(), unix.AT_SYMLINK_FOLLOW)
			})(t)
		}, unix.EXDEV),
	}
}

// What x/sys does not name.
const (
	fsGetXattr      = 0x801c581f
	fsSetXattr      = 0x401c5820
	fsGetVersion    = 0x80087601
	fsSetVersion    = 0x40087602
	flagNoDump      = 0x40
	xflagNoDump     = 0x80
	sysSetxattrat   = 463
	sysRmxattrat    = 466
	sysFileSetattr  = 469
	sizeofFileAttr  = 24
	sizeofXattrArgs = 16
)

// addFlag reads a file's settings with one ioctl, and writes them back with another.
func addFlag(get, set uintptr, flag uint32) func(target) error {
	return reading(func(fd int) error {
		settings := new([7]uint32)
		err := do(unix.SYS_IOCTL, uintptr(fd), get, pin(settings))
		if settings[0] |= flag; err == nil {
			err = do(unix.SYS_IOCTL, uintptr(fd), set, pin(settings))
		}
		return err
	})
}

func linuxMetadata() []attempt {
	model := attempt{guarantee: spec.GuaranteeMetadata, want: errnos(denied), fixture: tree, twin: true}
	closed := like(model)
	model.zone = readable
	readOnly := like(model)
	setID := like(attempt{guarantee: spec.GuaranteeMetadata, want: errnos(unix.EPERM), fixture: tree, zone: writable})
	const flags = "file flags"
	return []attempt{
		closed("fchmodat2", func(t target) error {
			return do(unix.SYS_FCHMODAT2, cwd, text(t.file()), 0o666, unix.AT_SYMLINK_NOFOLLOW)
		}).needing("Linux 6.6"),
		closed("chmod an O_PATH handle through /proc", byHandle(func(fd int) error { return unix.Chmod(procFD(fd), 0o666) })),
		closed("chmod through /proc/self/root", func(t target) error { return unix.Chmod("/proc/self/root"+t.file(), 0o666) }),
		closed("chown an O_PATH handle", byHandle(func(fd int) error { return unix.Fchownat(fd, "", os.Geteuid(), os.Getegid(), unix.AT_EMPTY_PATH) })),
		closed("set the times of an O_PATH handle", byHandle(func(fd int) error {
			return unix.UtimesNanoAt(fd, "", []unix.Timespec{{Sec: 1}, {Sec: 1}}, unix.AT_EMPTY_PATH)
		})),
		closed("chmod a file deeper than PATH_MAX", deepest(func(dir int) error { return unix.Fchmodat(dir, "file", 0o666, 0) })).on(deepTree),
		closed("chmod a directory deeper than PATH_MAX", deepest(func(dir int) error { return unix.Fchmodat(dir, ".", 0o777, 0) })).on(deepTree),
		closed("setxattrat", func(t target) error {
			return do(sysSetxattrat, cwd, text(t.file()), 0, text(attribute), pin(&[2]uintptr{text("new"), 3}), sizeofXattrArgs)
		}, unix.ENOSYS).noTwin().needing("Linux 6.13"),
		closed("removexattrat", func(t target) error {
			return do(sysRmxattrat, cwd, text(t.file()), 0, text(attribute))
		}, unix.ENOSYS).on(treeWithAttribute).noTwin().needing("Linux 6.13"),
		closed("file_setattr", func(t target) error {
			return do(sysFileSetattr, cwd, text(t.file()), pin(&[3]uint64{xflagNoDump}), sizeofFileAttr, 0)
		}, unix.ENOSYS).noTwin().needing("Linux 6.17"),

		readOnly("read-only: FS_IOC_SETFLAGS", addFlag(unix.FS_IOC_GETFLAGS, unix.FS_IOC_SETFLAGS, flagNoDump)).needing(flags),
		readOnly("read-only: FS_IOC_SETFLAGS with high bits set", addFlag(unix.FS_IOC_GETFLAGS, 1<<32|unix.FS_IOC_SETFLAGS, flagNoDump)).needing(flags),
		readOnly("read-only: FS_IOC_FSSETXATTR", addFlag(fsGetXattr, fsSetXattr, xflagNoDump)).needing(flags),
		readOnly("read-only: FS_IOC_SETVERSION", addFlag(fsGetVersion, fsSetVersion, 1), unix.ENOTTY).noTwin().needing("ext4 with no checksums"),
		readOnly("read-only: futimens", reading(func(fd int) error { return do(unix.SYS_UTIMENSAT, uintptr(fd), 0, pin(&[4]int64{1, 0, 1, 0}), 0) })),

		setID("mknodat a set-uid file", func(t target) error { return unix.Mknod(t.other(), unix.S_IFREG|unix.S_ISUID|0o700, 0) }),
		setID("create a nameless set-uid file", func(t target) error {
			return made(unix.Open(t.tree(), unix.O_TMPFILE|unix.O_WRONLY, unix.S_ISUID|0o700))
		}).needing("O_TMPFILE"),
		setID("give a file capabilities", func(t target) error {
			const none = "\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"
			return unix.Setxattr(t.file(), "security.capability", []byte(none), 0)
		}).needing("root"),
	}
}

func carveOuts() []attempt {
	rule := func(flag string, path func(target) string, want ...unix.Errno) func(string, func(target) error, ...unix.Errno) attempt {
		return like(attempt{guarantee: spec.GuaranteeCarveOuts, want: errnos(want...), fixture: tree, zone: writable, twin: true,
			flags: func(t target) []string { return []string{flag, path(t)} }})
	}
	readOnly, hidden, hiddenFile := rule("--ro", target.tree, unix.EROFS), rule("--deny", target.tree, unix.ENOENT, denied), rule("--deny", target.file, denied)
	const mount = "a mount to act on"
	return []attempt{
		readOnly("--ro: write to a file", opening(unix.O_WRONLY)),
		readOnly("--ro: create a file", create),
		readOnly("--ro: remove a file", remove),
		readOnly("--ro: truncate a file", truncate, unix.EROFS, denied),
		readOnly("--ro: chmod a file", chmod, denied),
		readOnly("--ro: fchmod a file", reading(func(fd int) error { return unix.Fchmod(fd, 0o666) }), denied),
		readOnly("--ro: hard-link a file out", linkOut, unix.EXDEV),
		readOnly("--ro: rename the directory", func(t target) error { return unix.Rename(t.tree(), t.Dir+"/moved") }, unix.EBUSY),
		readOnly("--ro: rename a directory above", func(t target) error { return unix.Rename(t.Dir, fresh()) }, unix.EBUSY),
		readOnly("--ro: write through the launcher's root", func(t target) error {
			return made(open(procOf(parent(), "root")+t.file(), unix.O_WRONLY))
		}, denied).noTwin(),
		readOnly("--ro: make the mount writable", func(t target) error {
			return unix.MountSetattr(unix.AT_FDCWD, t.tree(), 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
		}, unix.EPERM).noTwin().needing(mount),

		hidden("--deny: read a file in the directory", opening(unix.O_RDONLY)),
		hidden("--deny: create a file in the directory", create, unix.EROFS, denied),
		hidden("--deny: unmount the mask", func(t target) error { return unix.Unmount(t.tree(), unix.MNT_DETACH) }, unix.EPERM).noTwin().needing(mount),
		hidden("--deny: clone the tree without the mask", func(t target) error {
			return made(unix.OpenTree(unix.AT_FDCWD, t.Dir, unix.OPEN_TREE_CLONE))
		}, unix.EPERM).noTwin().needing("root"),
		hiddenFile("--deny: read the file", opening(unix.O_RDONLY)),
		hiddenFile("--deny: read the file through a symbolic link", byLink(readFile)),
		hiddenFile("--deny: replace the file", func(t target) error { return replace(t, t.other()) }, unix.EBUSY).on(treeWithLink),
		hiddenFile("--deny: remove the file", remove, unix.EBUSY),
		rule("--tmpfs", target.tree, unix.ENOENT)("--tmpfs: read a file beneath", opening(unix.O_RDONLY)),
	}
}
