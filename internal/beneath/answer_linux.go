package beneath

import (
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// target is how a call names its file.
type target struct {
	dir   int
	name  string
	flags int  // AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH
	open  bool // dir is the file, and must be more than an O_PATH handle
	rest  int  // the index of the first argument after these
}

func (c Caller) readTarget() (t target, err error) {
	t = target{dir: c.Int(0), rest: 2}
	switch c.Name {
	case "fchmod", "fchown", "fsetxattr", "fremovexattr", "ioctl":
		return target{dir: t.dir, open: true, rest: 1}, nil
	case "lchown", "lsetxattr", "lremovexattr":
		t = target{dir: unix.AT_FDCWD, flags: unix.AT_SYMLINK_NOFOLLOW, rest: 1}
	case "fchmodat", "futimesat":
	case "fchmodat2", "utimensat":
		t.flags = c.Int(3)
	case "fchownat":
		t.flags = c.Int(4)
	default:
		t = target{dir: unix.AT_FDCWD, rest: 1}
	}
	address := c.Args[t.rest-1]
	t.open = address == 0 && t.dir != unix.AT_FDCWD && (c.Name == "utimensat" || c.Name == "futimesat")
	switch {
	case t.flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0, t.open && t.flags != 0:
		err = unix.EINVAL
	case !t.open:
		t.name, err = c.Path(address)
	}
	return t, err
}

func (c Caller) find(t target) (File, error) {
	switch {
	case t.open && t.dir < 0:
		return File{}, unix.EBADF
	case t.open:
		f, err := c.Descriptor(t.dir)
		if err == nil && c.openFlags(f, t.dir)&unix.O_PATH != 0 {
			f.Close()
			err = unix.EBADF
		}
		return f, err
	case t.name == "" && t.flags&unix.AT_EMPTY_PATH != 0:
		return c.Descriptor(t.dir)
	}
	return c.Resolve(t.dir, t.name, t.flags&unix.AT_SYMLINK_NOFOLLOW == 0)
}

// openFlags is the access mode of the caller's descriptor fd, or O_PATH.
func (c Caller) openFlags(f File, fd int) int {
	if f.shared {
		flags, _ := unix.FcntlInt(uintptr(f.FD), unix.F_GETFL, 0)
		return flags
	}
	var link unix.Stat_t // its mode shows the descriptor's
	if unix.Lstat(c.Proc("fd/"+strconv.Itoa(fd)), &link) != nil || link.Mode&0o600 == 0 {
		return unix.O_PATH
	}
	return unix.O_RDONLY
}

// Change answers a call that changes a file's metadata or truncates it by name.
// access says what the caller's rules allow there.
func (c Caller) Change(access func(*Place) spec.Access) filter.Reply {
	t, badTarget := c.readTarget()
	ch, err := c.readChange(t.rest)
	if err != nil || ch.apply == nil { // the kernel looks at these arguments first
		return filter.Fail(err)
	} else if badTarget != nil {
		return filter.Fail(badTarget)
	}
	f, err := c.find(t)
	if err != nil {
		return filter.Fail(err)
	}
	defer f.Close()
	p, err := c.Locate(f)
	if err == unix.ENAMETOOLONG {
		p.Path, err = c.locateDeep(t, &p.Stat)
	}
	if err == nil {
		err = c.Check()
	}
	switch {
	case err != nil:
		return filter.Fail(err)
	case !p.Nameless() && access(p) < ch.needs:
		return filter.Deny(unix.EACCES, p.Path)
	case ch.setID != 0 && p.Stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return filter.Deny(unix.EPERM, p.Path)
	}
	return filter.Fail(ch.apply(f))
}
