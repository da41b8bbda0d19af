package beneath

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// change is what a call does to its file, read from the caller once and for all.
type change struct {
	apply func(f File) error
	needs spec.Access
	setID uint32 // the set-uid and set-gid bits that it would leave
}

func metadata(apply func(f File) error) (change, error) {
	return change{apply: apply, needs: spec.Write}, nil
}

// readChange reads the arguments from index first on, which follow those that
// name the file. A nil apply means that there is nothing to do.
func (c Caller) readChange(first int) (change, error) {
	switch c.Name {
	case "chmod", "fchmod", "fchmodat", "fchmodat2":
		mode := uint32(c.Args[first]) & 0o7777
		return change{func(f File) error { return chmod(f, mode) }, spec.Write, mode & (unix.S_ISUID | unix.S_ISGID)}, nil
	case "chown", "lchown", "fchown", "fchownat":
		return metadata(func(f File) error { return unix.Fchownat(f.FD, "", c.Int(first), c.Int(first+1), unix.AT_EMPTY_PATH) })
	case "utime", "utimes", "futimesat", "utimensat":
		return c.readTimes(c.Args[first])
	case "setxattr", "lsetxattr", "fsetxattr":
		return c.readAttribute(c.Args[first], c.Args[first+1], c.Args[first+2], c.Int(first+3))
	case "removexattr", "lremovexattr", "fremovexattr":
		name, err := c.attributeName(c.Args[first])
		return change{func(f File) error { return unix.Removexattr(f.Link(), name) }, spec.Write, 0}, err
	case "truncate":
		length := int64(c.Args[first])
		if length < 0 {
			return change{}, unix.EINVAL
		}
		return change{func(f File) error { return c.truncate(f, length) }, spec.Device, 0}, nil
	}
	return c.readFlags()
}

func chmod(f File, mode uint32) error {
	if f.shared {
		if err := unix.Fchmod(f.FD, mode); err != unix.EBADF {
			return err
		}
	}
	empty := byte(0)
	switch _, _, errno := unix.Syscall6(unix.SYS_FCHMODAT2, uintptr(f.FD), uintptr(unsafe.Pointer(&empty)), uintptr(mode), unix.AT_EMPTY_PATH, 0, 0); errno {
	case 0:
		return nil
	case unix.ENOSYS, unix.EPERM: // before Linux 6.6, or an old container's filter
	default:
		return errno
	}
	// Old kernels would let this change a link's mode, which no call of theirs does.
	if kind(f.FD) == unix.S_IFLNK {
		return unix.EOPNOTSUPP
	}
	return unix.Chmod(f.Link(), mode)
}

func (c Caller) readTimes(address uint64) (change, error) {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	var err error
	switch {
	case address == 0:
	case c.Name == "utime":
		var seconds [2]int64
		err = c.Read(address, filter.Bytes(&seconds))
		times = [2]unix.Timespec{{Sec: seconds[0]}, {Sec: seconds[1]}}
	default:
		err = c.Read(address, filter.Bytes(&times))
		for i := 0; i < len(times) && err == nil && c.Name != "utimensat"; i++ {
			if microseconds := times[i].Nsec; microseconds < 0 || microseconds >= 1e6 {
				err = unix.EINVAL
			}
			times[i].Nsec *= 1e3
		}
	}
	needs := spec.Write
	switch [2]int64{times[0].Nsec, times[1].Nsec} {
	case [2]int64{unix.UTIME_OMIT, unix.UTIME_OMIT}:
		return change{}, err
	case [2]int64{unix.UTIME_NOW, unix.UTIME_NOW}:
		needs = spec.Device // no more than writing does
	}
	return change{func(f File) error { return unix.UtimesNanoAt(f.FD, "", times[:], unix.AT_EMPTY_PATH) }, needs, 0}, err
}

// The kernel's limits on an extended attribute.
const (
	maxAttributeName  = 255
	maxAttributeValue = 65536
)

func (c Caller) attributeName(address uint64) (string, error) {
	name, err := c.Path(address)
	if err == unix.ENAMETOOLONG || err == nil && (name == "" || len(name) > maxAttributeName) {
		err = unix.ERANGE
	}
	return name, err
}

func (c Caller) readAttribute(nameAt, valueAt, size uint64, flags int) (change, error) {
	if flags&^(unix.XATTR_CREATE|unix.XATTR_REPLACE) != 0 {
		return change{}, unix.EINVAL
	}
	name, err := c.attributeName(nameAt)
	if err != nil {
		return change{}, err
	}
	if size > maxAttributeValue {
		return change{}, unix.E2BIG
	}
	value := make([]byte, size)
	if err := c.Read(valueAt, value); err != nil {
		return change{}, err
	}
	return metadata(func(f File) error { return unix.Setxattr(f.Link(), name, value, flags) })
}

// readFlags reads FS_IOC_SETFLAGS, which takes an int, or FS_IOC_FSSETXATTR.
func (c Caller) readFlags() (change, error) {
	var argument [28]byte
	request, size := uintptr(uint32(c.Args[1])), len(argument)
	if request == unix.FS_IOC_SETFLAGS {
		size = 4
	}
	unreadable := c.Read(c.Args[2], argument[:size]) // a bad descriptor is reported first
	return metadata(func(f File) (err error) {
		if unreadable != nil {
			return unreadable
		}
		if k := kind(f.FD); k != unix.S_IFREG && k != unix.S_IFDIR {
			return unix.ENOTTY
		}
		if !f.shared {
			if f.FD, err = unix.Open(f.Link(), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
				return err
			}
			defer f.Close()
		}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(f.FD), request, uintptr(unsafe.Pointer(&argument))); errno != 0 {
			return errno
		}
		return nil
	})
}

// truncate applies the caller's limit on file size, since the kernel would apply ours.
func (c Caller) truncate(f File, length int64) error {
	var limit unix.Rlimit
	var st unix.Stat_t
	if unix.Prlimit(c.Tid, unix.RLIMIT_FSIZE, nil, &limit) != nil || unix.Fstat(f.FD, &st) != nil {
		return unix.EACCES
	}
	if uint64(length) > limit.Cur && length > st.Size {
		return unix.EFBIG
	}
	return unix.Truncate(f.Link(), length)
}
