package confine

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// View is a private mount namespace, for what Landlock cannot say: less access
// inside more. Nothing in it is ever made on the host's file systems.
//
// The command's root is a copy of the host's tree, mounted over it. The tree
// beneath stays as it was, so any source can be taken from it at any time, and
// few descriptors are open at once.
type View struct {
	top     mount // the root
	byPath  map[string]*mount
	needsNS bool // of a user, to be allowed to mount

	opened []*handle // in the table that we share with the child
	root   *handle
	empty  *handle // a sealed, empty directory, to be copied
}

type mount struct {
	spec.Grant
	dir      bool
	target   string // of a link
	parent   *mount
	children []*mount
}

// NewView prepares the view for a spec's mounts, and is nil if there are none.
func NewView(h *probe.Host, mounts []spec.Grant, fds []spec.PassFD) (*View, error) {
	if len(mounts) == 0 {
		return nil, nil
	}
	v := &View{byPath: make(map[string]*mount, len(mounts)), needsNS: !h.Capable(unix.CAP_SYS_ADMIN)}
	v.top = mount{Grant: spec.Grant{Path: "/", Access: spec.Write}, dir: true}
	for _, g := range mounts {
		if err := v.add(g); err != nil {
			return nil, err
		}
	}
	for _, fd := range fds {
		if err := v.leadsAround(fd); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (v *View) add(g spec.Grant) error {
	if g.Path == "/" {
		return &spec.Problem{Cause: "/ itself cannot be replaced or carved out", Remedy: "name the directories beneath it"}
	}
	m := &mount{Grant: g, parent: v.nearest(g.Path)}
	var st unix.Stat_t
	err := unix.Lstat(g.Path, &st)
	switch kind := st.Mode & unix.S_IFMT; {
	case g.Origin == spec.System && (err != nil || kind == unix.S_IFLNK):
		return nil // not on this host
	case g.Access == spec.List:
		m.target, err = os.Readlink(g.Path)
	case g.Access == spec.Tmpfs && m.parent.isBlank():
		m.dir, err = true, nil // the host need not have it
	default:
		m.dir = kind == unix.S_IFDIR
	}
	if err != nil {
		return fmt.Errorf("cannot carve out %s: %w", spec.Quote(g.Path), err)
	}
	v.byPath[g.Path], m.parent.children = m, append(m.parent.children, m)
	return nil
}

// nearest is the deepest mount that holds path.
func (v *View) nearest(path string) *mount {
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		if m := v.byPath[path]; m != nil {
			return m
		}
	}
	return &v.top
}

// leadsAround refuses a descriptor that would take the command back to the
// host's own mounts, where no carve-out holds: a directory, or a file that the
// command could open again with more access.
func (v *View) leadsAround(fd spec.PassFD) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd.From, &st); err != nil {
		return err
	}
	path, _ := beneath.File{FD: fd.From}.Path()
	flags, _ := unix.FcntlInt(uintptr(fd.From), unix.F_GETFL, 0)
	access, kind := v.nearest(path).Access, st.Mode&unix.S_IFMT
	carved := (access == spec.Deny || access == spec.Read) && kind != unix.S_IFCHR // as a terminal is
	if kind == unix.S_IFDIR || carved && flags&unix.O_ACCMODE != unix.O_RDWR {
		return &spec.Problem{
			Cause:  fmt.Sprintf("cannot hold carve-outs: descriptor %d is %s, and leads around them", fd.To, spec.Quote(path)),
			Remedy: "pass a file's contents through a pipe, and a directory by its name",
		}
	}
	return nil
}

// isBlank reports whether m is a new, empty file system.
func (m *mount) isBlank() bool {
	return m.dir && (m.Access == spec.Deny || m.Access == spec.Tmpfs)
}

// movable is the directories that the command could rename to take a carve-out
// away from its name: those on the way to one, inside a writable grant.
func (v *View) movable(grants []beneath.Grant) map[string]bool {
	writable, found := map[string]bool{}, map[string]bool{}
	for _, g := range grants {
		writable[g.Path] = writable[g.Path] || g.Access == spec.Write
	}
	for path, m := range v.byPath {
		if m.parent.Access != spec.Write {
			continue
		}
		var way []string
		for path != m.parent.Path {
			if path = filepath.Dir(path); writable[path] {
				for _, dir := range way {
					found[dir] = true
				}
				way = way[:0]
			}
			way = append(way, path)
		}
	}
	return found
}

// finish closes what the child left open, and returns its root or -1.
func (v *View) finish() int {
	if v == nil {
		return -1
	}
	for _, h := range v.opened {
		if h != v.root && h.isOpen() {
			_ = unix.Close(h.result)
		}
	}
	if !v.root.isOpen() {
		return -1
	}
	return v.root.result
}
