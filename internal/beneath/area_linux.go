package beneath

import (
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// ID tells one file from every other.
type ID struct{ Dev, Ino uint64 }

// IDOf is a file's ID.
func IDOf(st *unix.Stat_t) ID { return ID{st.Dev, st.Ino} }

// Grant is a grant, and the file that it named at the launch.
type Grant struct {
	spec.Grant
	ID
}

// Area is where one set of rules lets a command write.
type Area struct {
	Writable []Grant      // trees and files with Write access; others with Device
	Mounts   []spec.Grant // as in spec.Files

	index   sync.Once
	byPath  map[string]ID
	byID    map[ID]spec.Access
	mounted map[string]spec.Access
}

func (a *Area) build() {
	a.byPath, a.byID, a.mounted = map[string]ID{}, map[ID]spec.Access{}, map[string]spec.Access{}
	for _, g := range a.Writable {
		if a.byID[g.ID] = max(a.byID[g.ID], g.Access); g.Access == spec.Write {
			a.byPath[g.Path] = g.ID
		}
	}
	for _, m := range a.Mounts {
		a.mounted[m.Path] = m.Access
	}
}

// Place is a file and where it is.
type Place struct {
	Path string
	Stat unix.Stat_t

	root int
}

// Access is Write beneath a writable grant, Device for a file whose contents
// alone may be written, and otherwise Deny.
func (a *Area) Access(p *Place) spec.Access {
	a.index.Do(a.build)
	own := a.byID[IDOf(&p.Stat)]
	// The kernel has told us the path, and the command cannot move a file from
	// outside to a path inside. It cannot move a mount at all.
	for dir := range p.upwards {
		switch access, mounted := a.mounted[dir]; {
		// An inherited descriptor may lead to a host's file that a tmpfs hides.
		case access == spec.Write, access == spec.Tmpfs && p.idOf(dir).Dev == p.Stat.Dev:
			return spec.Write
		case mounted:
			return min(own, spec.Device)
		}
		if id, granted := a.byPath[dir]; granted && p.idOf(dir) == id {
			return spec.Write
		}
	}
	// Like Landlock, follow a grant that was moved or is mounted twice.
	for dir := range p.upwards {
		if own == spec.Write || dir != p.Path && a.byID[p.idOf(dir)] == spec.Write {
			return spec.Write
		}
	}
	return own
}

// upwards yields the path and then each directory above it. The kernel marks an
// unlinked file's path with a suffix, which makes it no grant's own path.
func (p *Place) upwards(yield func(string) bool) {
	for dir := p.Path; path.IsAbs(dir) && yield(dir) && dir != "/"; {
		dir = dir[:max(1, strings.LastIndexByte(dir, '/'))]
	}
}

func (p *Place) idOf(dir string) ID {
	if p.root >= 0 {
		dir = "." + dir
	}
	var st unix.Stat_t
	_ = unix.Fstatat(p.root, dir, &st, unix.AT_SYMLINK_NOFOLLOW)
	return IDOf(&st)
}

// Locate finds where a file is.
func (c Caller) Locate(f File) (*Place, error) {
	p := &Place{root: c.Root}
	err := unix.Fstat(f.FD, &p.Stat)
	if err == nil {
		p.Path, err = f.Path()
	}
	switch kind := p.Stat.Mode & unix.S_IFMT; {
	case err == unix.ENAMETOOLONG && kind == unix.S_IFDIR:
		p.Path, err = pathAbove(f)
	case err == unix.ENAMETOOLONG && kind == unix.S_IFREG:
		p.Path, err = pathMapped(f)
	}
	return p, err
}

// Nameless reports whether the file is a pipe, a socket or a memfd. Those are in
// no directory, so only who holds one can reach it.
func (p *Place) Nameless() bool {
	return strings.HasPrefix(p.Path, "pipe:") || strings.HasPrefix(p.Path, "socket:") ||
		strings.HasPrefix(p.Path, "/memfd:") && p.Stat.Dev == memfdDevice()
}

func memfdDevice() uint64 {
	var st unix.Stat_t
	if fd, err := unix.MemfdCreate("", unix.MFD_CLOEXEC); err == nil {
		_ = unix.Fstat(fd, &st)
		_ = unix.Close(fd)
	}
	return st.Dev
}
