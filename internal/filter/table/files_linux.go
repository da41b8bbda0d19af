package table

import (
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

const (
	atCwd    = 0xffffff9c // AT_FDCWD as an unsigned int
	oTmpfile = 0o20000000 // O_TMPFILE without its O_DIRECTORY
)

func files(a Arch) []Row {
	return slices.Concat(opens(a, "open", 1), opens(a, "openat", 2, is(0, atCwd)), []Row{
		row(filter.SetID, "creat mknod", has(1, unix.S_ISUID)),
		row(filter.SetID, "creat mknod", has(1, unix.S_ISGID)),
		row(filter.SetID, "mknodat", has(2, unix.S_ISUID)),
		row(filter.SetID, "mknodat", has(2, unix.S_ISGID)),

		// sem_open links a semaphore into place. Tree walkers name a
		// directory descriptor, so rm -r is not slowed.
		row(filter.Scratch, "link unlink"),
		row(filter.Scratch, "linkat unlinkat", is(0, atCwd)),

		row(filter.Truncate, "truncate"),
		row(filter.Metadata, `chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat
			utime utimes futimesat utimensat
			setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr`),
		row(filter.FileUse, `open openat creat mknod mknodat mkdir mkdirat rmdir linkat unlinkat
			symlink symlinkat rename renameat renameat2 execve`),
		// Left unknown: openat2, whose flags a filter cannot see, and
		// setxattrat, removexattrat and file_setattr. Callers fall back.
	})
}

// opens sorts an open call by its flags; its mode is the next argument.
func opens(a Arch, call string, flags uint, byPath ...Test) []Row {
	mode := flags + 1
	scratch := func(mask, value uint64) Row {
		return row(filter.Scratch, call, append([]Test{bits(flags, mask, value)}, byPath...)...)
	}
	shm := a.NoFollow | unix.O_CLOEXEC
	return []Row{
		// Access mode 3 passes Landlock and yields a descriptor for ioctls.
		row(filter.Forbidden, call, bits(flags, unix.O_ACCMODE|unix.O_PATH, unix.O_ACCMODE)),
		row(filter.SetID, call, has(flags, unix.O_CREAT), has(mode, unix.S_ISUID)),
		row(filter.SetID, call, has(flags, unix.O_CREAT), has(mode, unix.S_ISGID)),
		row(filter.SetID, call, has(flags, oTmpfile), has(mode, unix.S_ISUID)),
		row(filter.SetID, call, has(flags, oTmpfile), has(mode, unix.S_ISGID)),
		row(filter.ReadTruncate, call, bits(flags, unix.O_ACCMODE|unix.O_TRUNC, unix.O_TRUNC)),
		// Terminals, tmpfile and an existing semaphore; a new semaphore;
		// shm_open, but not the tree walkers, which add one of the others.
		scratch(unix.O_ACCMODE|unix.O_CREAT, unix.O_RDWR),
		scratch(unix.O_ACCMODE|unix.O_EXCL, unix.O_RDWR|unix.O_EXCL),
		scratch(shm|a.Directory|unix.O_NOCTTY|unix.O_PATH, shm),
	}
}

// The ioctls that x/sys does not name.
const (
	fioSetOwn     = 0x8901
	fioAsync      = 0x5452
	fsGetXattr    = 0x801c581f
	fsSetXattr    = 0x401c5820
	fsFiemap      = 0xc020660b
	fsGetVersion  = 0x80087601
	ioctlFamily   = 0xff00
	consoleFamily = 0xffffff00 // the console's ioctls carry no size
)

func ioctls() []Row {
	ioctl := func(class filter.Class, requests ...uint64) []Row { return each(class, "ioctl", 1, requests) }
	family := func(class filter.Class, mask uint64, letters ...uint64) (rows []Row) {
		for _, l := range letters {
			rows = append(rows, row(class, "ioctl", bits(1, mask, l<<8)))
		}
		return rows
	}
	return slices.Concat(
		ioctl(filter.HostIPC, unix.TIOCSTI, unix.TIOCLINUX),
		ioctl(filter.Forbidden, unix.TIOCSETD),
		ioctl(filter.Scratch, unix.TIOCSPTLCK, unix.TIOCGPTPEER),
		ioctl(filter.Async, fioAsync, fioSetOwn, unix.SIOCSPGRP),
		// A network driver's own, which no capability guards.
		[]Row{row(filter.ForeignIoctl, "ioctl", bits(1, 0xfffffff0, unix.SIOCDEVPRIVATE))},
		// Terminals and descriptors; sockets, whose setters need a
		// capability; pidfds.
		family(filter.Ordinary, ioctlFamily, 'T', 0x89, 0xff),
		ioctl(filter.Metadata, unix.FS_IOC_SETFLAGS, fsSetXattr),
		ioctl(filter.Ordinary, unix.FICLONE, unix.FICLONERANGE, unix.FS_IOC_GETFLAGS, fsGetXattr, fsFiemap, fsGetVersion),
		// These change files through a read-only descriptor: generic and
		// ext4, version, XFS, FAT, ZFS, btrfs, Ceph, bcachefs, CIFS and F2FS.
		family(filter.ForeignIoctl, ioctlFamily, 'f', 'v', 'X', 'r', 0x83, 0x94, 0x97, 0xbc, 0xcf, 0xf5),
		family(filter.ForeignIoctl, consoleFamily, 'K', 'V'),
		[]Row{row(filter.DeviceIoctl, "ioctl")},
	)
}
