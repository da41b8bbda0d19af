package scratch

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

// Private is the scratch that C libraries look for at fixed paths, which are
// closed to the command. We serve those calls; all others go on to Landlock.
type Private struct {
	Memory    SharedMemory
	Terminals Terminals

	// Dirs holds temporary files, if the run has private directories.
	Dirs *Dirs
	// HostShm is set if the command may write to the real /dev/shm.
	HostShm bool
}

// Answer answers a call of class Scratch.
func (p *Private) Answer(c *filter.Call) filter.Reply {
	args := c.Args[:]
	switch c.Name {
	case "ioctl":
		return p.Terminals.ioctl(c)
	case "openat", "unlinkat", "linkat":
		args = args[1:]
	}
	path, err := c.Path(args[0])
	if err != nil {
		return filter.Continue()
	}
	name, shared := p.shmName(path)
	switch {
	case c.Name == "open" || c.Name == "openat":
		return p.open(c, path, int(int32(args[1])), uint32(args[2]))
	case !shared:
	case c.Name == "unlink" || c.Name == "unlinkat":
		return filter.Fail(p.Memory.unlink(name))
	default:
		newAt := args[1]
		if c.Name == "linkat" {
			newAt = args[2]
		}
		newPath, _ := c.Path(newAt)
		if newName, shared := p.shmName(newPath); shared {
			return filter.Fail(p.Memory.link(name, newName))
		}
	}
	return filter.Continue()
}

func (p *Private) shmName(path string) (string, bool) {
	name, ok := strings.CutPrefix(path, "/dev/shm/")
	return name, ok && !p.HostShm && name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

func (p *Private) open(c *filter.Call, path string, flags int, mode uint32) filter.Reply {
	var fd int
	var err error
	if name, shared := p.shmName(path); shared {
		fd, err = p.Memory.open(name, flags, masked(c, flags, mode))
	} else if number, ok := strings.CutPrefix(path, "/dev/pts/"); ok && p.Terminals.has(number) {
		fd, err = p.Terminals.open(number, flags)
	} else if isTmpfile(path, flags) && p.Dirs != nil {
		fd, err = p.Dirs.tmpfile(flags)
	} else {
		return filter.Continue()
	}
	return give(fd, flags, err)
}

func give(fd, flags int, err error) filter.Reply {
	if err != nil {
		return filter.Fail(err)
	}
	return filter.Give(fd, flags&unix.O_CLOEXEC != 0)
}

// keptFlags is what we take from the caller's flags when we open for it.
const keptFlags = unix.O_ACCMODE | unix.O_APPEND | unix.O_NONBLOCK

func masked(c *filter.Call, flags int, mode uint32) uint32 {
	if flags&unix.O_CREAT == 0 {
		return 0
	}
	umask, _ := filter.ReadStatus(c.Proc("status")).Field("Umask", 8)
	return mode & 0o777 &^ uint32(umask)
}

// isTmpfile knows tmpfile(3), which ignores TMPDIR: glibc's asks for a nameless
// file in /tmp that can never be linked, and musl's unlinks its own at once.
func isTmpfile(path string, flags int) bool {
	const nameless, exclusive = unix.O_TMPFILE | unix.O_EXCL, unix.O_CREAT | unix.O_EXCL
	return path == "/tmp" && flags&nameless == nameless ||
		flags&exclusive == exclusive && strings.HasPrefix(path, "/tmp/tmpfile_") && len(path) == len("/tmp/tmpfile_XXXXXX")
}

func (d *Dirs) tmpfile(flags int) (int, error) {
	flags = flags&keptFlags | unix.O_EXCL | unix.O_CLOEXEC
	fd, err := unix.Openat(d.held[0], ".", flags|unix.O_TMPFILE, 0o600)
	for serial := 0; err == unix.EOPNOTSUPP && serial == 0 || err == unix.EEXIST; serial++ {
		name := ".tmpfile" + strconv.Itoa(serial)
		if fd, err = unix.Openat(d.held[0], name, flags|unix.O_CREAT, 0o600); err == nil {
			_ = unix.Unlinkat(d.held[0], name, 0)
		}
	}
	return fd, err
}
