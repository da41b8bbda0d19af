// Package beneath finds the file that a trapped call names, as its caller sees
// it, tells whether that lies beneath a writable grant, and acts on it.
//
// Everything is done through one handle on the file, so a rename or a swapped
// link or descriptor can change which file is judged, but never make the file
// that is changed differ from it.
package beneath

import (
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

const (
	handleFlags = unix.O_PATH | unix.O_CLOEXEC
	maxLinks    = 40 // as the kernel
)

// Caller is the maker of a trapped call, in its own view of the files.
type Caller struct {
	*filter.Call
	Root    int  // a handle on its root directory, or -1 if that is ours
	CanTake bool // its descriptors can be copied, which is quicker
}

// File is a handle on a file.
type File struct {
	FD int
	// shared is set if FD is the caller's own open file, not just a handle.
	shared bool
}

// Close releases the handle.
func (f File) Close() { _ = unix.Close(f.FD) }

// Link is a path that leads to exactly this file, even if it is a link.
func (f File) Link() string { return "/proc/self/fd/" + strconv.Itoa(f.FD) }

// Path is where the file is now, or a name such as pipe:[1].
func (f File) Path() (string, error) {
	// Every judged call asks this, and the walk through /proc would be half its cost.
	dir := int(ownFDs.Load())
	if dir == 0 {
		var err error
		if dir, err = unix.Open("/proc/self/fd", handleFlags, 0); err != nil {
			return "", err
		}
		ownFDs.Store(int64(dir))
	}
	return readlink(dir, strconv.Itoa(f.FD))
}

// ownFDs is a handle on /proc/self/fd, once one has been needed.
var ownFDs atomic.Int64

func readlink(dir int, name string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buffer[:])
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

// Descriptor finds the file behind one of the caller's descriptors, or its
// working directory for AT_FDCWD.
func (c Caller) Descriptor(fd int) (File, error) {
	entry := "cwd"
	if fd != unix.AT_FDCWD {
		if c.CanTake {
			if taken, err := c.Take(fd); err == nil {
				return File{taken, true}, nil
			}
		}
		entry = "fd/" + strconv.Itoa(fd)
	}
	handle, err := unix.Open(c.Proc(entry), handleFlags, 0)
	if err == unix.ENOENT {
		err = unix.EBADF
	}
	return File{FD: handle}, err
}

// Resolve finds the file at name, which starts at the caller's descriptor dir.
func (c Caller) Resolve(dir int, name string, follow bool) (File, error) {
	if name == "" {
		return File{}, unix.ENOENT
	}
	// glibc changes a file without following links in this way.
	if number, ok := strings.CutPrefix(name, "/proc/self/fd/"); ok && follow {
		if fd, err := strconv.ParseUint(number, 10, 31); err == nil && strconv.Itoa(int(fd)) == number {
			if f, err := c.Descriptor(int(fd)); err == nil {
				return f, nil
			}
		}
	}
	start, rest := c.Root, name
	if name[0] != '/' {
		f, err := c.Descriptor(dir)
		if err != nil {
			return File{}, err
		}
		defer f.Close()
		start = f.FD
	} else if start >= 0 {
		rest = "./" + strings.TrimLeft(name, "/")
	}
	// With no link on the way, the caller's view and ours cannot differ.
	how := unix.OpenHow{Flags: handleFlags, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat2(start, rest, &how)
	if err == unix.ELOOP || err == unix.ENOSYS || err == unix.ENAMETOOLONG {
		w := walk{Caller: c}
		fd, err = w.from(start, name, follow)
	}
	return File{FD: fd}, err
}

// walk resolves a path one name at a time, reading each link itself.
type walk struct {
	Caller
	links  int
	midway bool // more of the path comes after the name at hand
}

func (w *walk) from(start int, name string, follow bool) (at int, err error) {
	switch {
	case !path.IsAbs(name):
		at, err = unix.FcntlInt(uintptr(start), unix.F_DUPFD_CLOEXEC, 0)
	case w.Root >= 0:
		at, err = unix.FcntlInt(uintptr(w.Root), unix.F_DUPFD_CLOEXEC, 0)
	default:
		at, err = unix.Open("/", handleFlags, 0)
	}
	midway := w.midway
	for err == nil && strings.TrimLeft(name, "/") != "" {
		var next string
		var more bool
		next, name, more = strings.Cut(strings.TrimLeft(name, "/"), "/")
		w.midway = midway || strings.TrimLeft(name, "/") != ""
		dir := at
		at, err = w.step(dir, next, more || follow)
		_ = unix.Close(dir)
		if err == nil && more && kind(at) != unix.S_IFDIR {
			_ = unix.Close(at)
			err = unix.ENOTDIR
		}
	}
	return at, err
}

func (w *walk) step(dir int, name string, follow bool) (int, error) {
	fd, err := unix.Openat(dir, name, handleFlags|unix.O_NOFOLLOW, 0)
	if err != nil || !follow || kind(fd) != unix.S_IFLNK {
		return fd, err
	}
	defer func() { _ = unix.Close(fd) }()
	if w.links++; w.links > maxLinks {
		return -1, unix.ELOOP
	}
	if !w.midway {
		// The kernel applies fs.protected_symlinks before it refuses links as such.
		how := unix.OpenHow{Flags: handleFlags, Resolve: unix.RESOLVE_NO_SYMLINKS}
		if now, err := unix.Openat2(dir, name, &how); err != unix.ELOOP && err != unix.ENOSYS {
			return now, err
		}
	}
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC {
		return w.stepInProc(dir, name)
	}
	target, err := readlink(fd, "")
	if err != nil {
		return -1, err
	}
	return w.from(dir, target, true)
}

// stepInProc follows a link whose meaning depends on who asks. Of the links
// into a process it follows only the caller's own: we may see more than it may.
func (w *walk) stepInProc(dir int, name string) (int, error) {
	pid := strconv.Itoa(w.Pid())
	switch name {
	case "self":
		return w.from(dir, pid, true)
	case "thread-self":
		return w.from(dir, pid+"/task/"+strconv.Itoa(w.Tid), true)
	}
	where, _ := File{FD: dir}.Path()
	if where == "/proc" { // mounts and net, which lead through self
		return w.from(dir, "self/"+name, true)
	}
	if !spec.Within(where, "/proc/"+pid) {
		return -1, unix.EACCES
	}
	return unix.Openat(dir, name, handleFlags, 0)
}

func kind(fd int) uint32 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	return st.Mode & unix.S_IFMT
}
