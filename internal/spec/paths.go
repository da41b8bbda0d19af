package spec

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

const (
	maxLinks = 40   // as in the kernel
	maxPath  = 4096 // PATH_MAX
)

// resolver makes paths canonical. It asks the kernel about each name once, so
// paths with a common directory share the cost of it.
type resolver map[string]entry

type entry struct {
	target string // of a symbolic link
	err    error
}

// resolved is where a path led.
type resolved struct {
	path       string
	links      []string // the symbolic links that were followed
	descriptor bool     // one of them was /proc/PID/fd/N
}

// resolve follows an absolute path name by name, as the kernel does, so that
// ".." after a link is the parent of the link's target. If a name is missing,
// it still returns where the path would lead.
func (r resolver) resolve(name string) (found resolved, err error) {
	if len(name) >= maxPath {
		return found, syscall.ENAMETOOLONG
	}
	found.path = "/"
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		switch {
		case part == "" || part == ".":
			continue
		case part == ".." && err == syscall.EACCES:
			return found, err
		case part == ".." && err != nil:
			return resolved{}, syscall.ENOTDIR // there is no telling where it would lead
		case part == "..":
			found.path = parent(found.path)
			continue
		}
		next := join(found.path, part)
		var e entry
		if err == nil {
			e = r.look(next)
			err = e.err
		}
		if e.target == "" {
			found.path = next
			continue
		}
		if found.links = append(found.links, next); len(found.links) > maxLinks {
			return found, syscall.ELOOP
		}
		if isDescriptor, _ := path.Match("/proc/*/fd", found.path); isDescriptor && rest == "" {
			found.descriptor = true
		}
		if rest = e.target + "/" + rest; rest[0] == '/' {
			found.path = "/"
		}
		rest = strings.TrimRight(rest, "/")
	}
	return found, err
}

func (r resolver) look(name string) entry {
	e, known := r[name]
	if !known {
		var buffer [maxPath]byte
		if n, err := syscall.Readlink(name, buffer[:]); err == nil {
			e.target = string(buffer[:n])
		} else if err != syscall.EINVAL { // EINVAL: it exists, and is no link
			e.err = err
		}
		r[name] = e
	}
	return e
}

// canonical is where name leads, or "" if it is relative or leads nowhere.
func (r resolver) canonical(name string) string {
	if !path.IsAbs(name) {
		return ""
	}
	found, err := r.resolve(name)
	if err != nil {
		return ""
	}
	return found.path
}

// unreachable says that nothing is at a path, as far as this user can tell.
func unreachable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EACCES)
}

// canReopen says whether this user can change the mode of the directory that
// bars the way to a canonical path. An outer run's mask is read-only.
func canReopen(name string) bool {
	const readOnly = 1 // ST_RDONLY, and MNT_RDONLY on macOS
	var st syscall.Stat_t
	for name != "/" && syscall.Lstat(name, &st) != nil {
		name = parent(name)
	}
	var mount syscall.Statfs_t
	return int(st.Uid) == os.Geteuid() && (syscall.Statfs(name, &mount) != nil || mount.Flags&readOnly == 0)
}

func pathProblem(name string, err error) *Problem {
	if inner, ok := errors.AsType[*os.PathError](err); ok {
		err = inner.Err
	}
	return &Problem{Cause: Quote(name) + ": " + err.Error()}
}

// join does not clean its result: only resolve knows what ".." means.
func join(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// parent is the directory that holds a canonical path; that of "/" is "/".
func parent(name string) string {
	if i := strings.LastIndexByte(name, '/'); i > 0 {
		return name[:i]
	}
	return "/"
}

// Within says whether a canonical path is dir or lies beneath it.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
