// Package scratch gives a command private places to put things: a TMPDIR and a
// HOME, temporary files, shared memory and pseudo-terminals.
package scratch

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// A directory is named by this prefix, the supervisor's pid, a dot and a random word.
const prefix = "gosb."

// longestBase keeps TMPDIR short enough for the paths of sockets made in it.
const longestBase = 40

// Dirs is a run's private directories.
type Dirs struct {
	Tmp  string
	Home string // "" unless one was asked for

	base string
	held []int // each locked, which tells a sweep that it is in use

	removed bool
	left    error // why Remove left one
}

// NewDirs makes the directories, in the caller's temporary directory if that
// will do, or else in the system's.
func NewDirs(callerTmp string, home bool) (*Dirs, error) {
	var first error
	bases := []string{callerTmp, "/tmp", "/var/tmp"}
	if len(callerTmp) > longestBase { // the last resort: inside a sandbox there is no other
		bases = append(bases[1:], callerTmp)
	}
	for _, base := range bases {
		if !filepath.IsAbs(base) {
			continue
		}
		d, err := newDirsIn(base, home)
		if err == nil {
			return d, nil
		}
		if first == nil {
			first = fmt.Errorf("%s: %w", spec.Quote(base), err)
		}
	}
	return nil, &spec.Problem{
		Cause:  fmt.Sprintf("cannot make a private directory in %v", first),
		Remedy: "set TMPDIR to a directory that you can write to",
	}
}

func newDirsIn(base string, home bool) (d *Dirs, err error) {
	d = new(Dirs)
	if d.base, err = filepath.EvalSymlinks(base); err != nil {
		return nil, err
	}
	if d.Tmp, err = d.add(); err == nil && home {
		d.Home, err = d.add()
	}
	if err != nil {
		_ = d.Remove()
		return nil, err
	}
	return d, nil
}

func (d *Dirs) add() (path string, err error) {
	for range 100 {
		pid := unix.Getpid()
		path = filepath.Join(d.base, prefix+strconv.Itoa(pid)+"."+wordFor(pid, strconv.FormatUint(rand.Uint64(), 36)))
		if err = unix.Mkdir(path, 0o700); err == unix.EEXIST {
			continue
		} else if err != nil {
			break
		}
		var fd int
		if fd, err = claim(unix.AT_FDCWD, path); err == nil {
			d.held = append(d.held, fd)
			return path, nil
		}
		// A sweep from another pid namespace took it, or the umask closed it.
		_ = unix.Rmdir(path)
	}
	return "", err
}

// claim opens and locks a directory of ours that nobody else holds.
func claim(dir int, name string) (int, error) {
	fd, err := unix.Openat(dir, name, dirFlags, 0)
	if err != nil {
		return -1, err
	}
	var st unix.Stat_t
	if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err != unix.EWOULDBLOCK {
		err = unix.Fstat(fd, &st) // a file system with no locks leaves the pid to go by
	}
	if err == nil && (st.Nlink == 0 || int(st.Uid) != unix.Geteuid()) {
		err = unix.ENOENT
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func (d *Dirs) paths() []string { return []string{d.Tmp, d.Home}[:len(d.held)] }

// Grants is what lets the command use the directories.
func (d *Dirs) Grants() (grants []spec.Grant) {
	for _, path := range d.paths() {
		grants = append(grants, spec.Grant{Path: path, Access: spec.Write, Origin: spec.Run})
	}
	return grants
}

// Remove removes the directories, once the command is gone. A second call only
// repeats the answer.
func (d *Dirs) Remove() error {
	if d.removed {
		return d.left
	}
	d.removed = true
	for i, path := range d.paths() {
		if failure := removeTree(d.held[i], path, nil); failure != nil {
			d.left = fmt.Errorf("cannot remove %s: %w", spec.Quote(path), failure)
		}
		_ = unix.Close(d.held[i])
	}
	return d.left
}
