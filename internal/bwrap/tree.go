package bwrap

import (
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// kind is what bubblewrap would have at a place. Those from readOnly on are
// mounts, and cover all that was beneath.
type kind uint8

const (
	passage kind = iota // a directory on the way to something
	link
	directory // of --dir
	readOnly
	writable
	device
	masked
	tmpfs
	devices // a new /dev
)

// place is a path in the sandbox.
type place struct {
	path     string
	kind     kind
	children map[string]*place
	// A bind that was named through a link lies at the link. If that is
	// covered, the place is as it was before.
	via    *place
	before kind
}

// tree is the sandbox's files, by the host's canonical paths.
type tree struct{ root *place }

func newTree() *tree { return &tree{&place{path: "/"}} }

// along yields the places on the way to path, as far as there are any.
func (t *tree) along(path string) iter.Seq[*place] {
	return func(yield func(*place) bool) {
		at := t.root
		for name := range strings.FieldsFuncSeq(path, isSlash) {
			if !yield(at) {
				return
			}
			if at = at.children[name]; at == nil {
				return
			}
		}
		yield(at)
	}
}

func isSlash(r rune) bool { return r == '/' }

// at is the place at path, or nil.
func (t *tree) at(path string) *place {
	for p := range t.along(path) {
		if p.path == path {
			return p
		}
	}
	return nil
}

// holder is the mount that holds path, which is the root if none does.
func (t *tree) holder(path string) *place {
	mount := t.root
	for p := range t.along(path) {
		if t.settle(p); p.kind >= readOnly {
			mount = p
		}
	}
	return mount
}

func (t *tree) settle(p *place) {
	if p.via != nil && t.at(p.via.path) != p.via {
		p.kind, p.via = p.before, nil
	}
}

// reach returns the place at path, making the way to it.
func (t *tree) reach(path string) *place {
	at, end := t.root, 0
	for name := range strings.FieldsFuncSeq(path, isSlash) {
		if end += 1 + len(name); at.children == nil {
			at.children = map[string]*place{}
		}
		if at.children[name] == nil {
			at.children[name] = &place{path: path[:end]}
		}
		at = at.children[name]
	}
	return at
}

// mount covers path. links is those that its name went through.
func (t *tree) mount(path string, k kind, links []string) {
	p := t.reach(path)
	if p.via == nil {
		p.before = p.kind
	}
	if p.kind, p.via = k, nil; len(links) > 0 && p.binds() {
		p.via = t.reach(links[0])
	} else {
		p.children = nil
	}
	for _, name := range links {
		t.reach(name).kind = link
	}
}

func (p *place) binds() bool { return p.kind == readOnly || p.kind == writable || p.kind == device }

// shows reports whether the host's file at path is visible.
func (t *tree) shows(path string) bool { return t.holder(path).binds() }

// grant gives s the files, and the sockets among them. Without scratch, what is
// only temporary space is denied.
func (t *tree) grant(s *spec.Spec, scratch bool) error {
	g := granter{tree: t, scratch: scratch}
	g.walk(t.root, spec.Deny, false)
	s.Grants, s.Network.Unix = g.grants, nil
	// The rules go around what is denied, and so must the sockets.
	files, err := s.Files()
	for _, rule := range files.Rules {
		if (rule.Access == spec.Read || rule.Access == spec.Write) && mayHoldSockets(rule) {
			s.Network.Unix = append(s.Network.Unix, rule.Path)
		}
	}
	return err
}

func mayHoldSockets(rule spec.Grant) bool {
	if spec.Within(rule.Path, "/proc") || spec.Within(rule.Path, "/sys") {
		return false
	}
	if rule.Origin == spec.User {
		return true
	}
	info, err := os.Lstat(rule.Path)
	return err == nil && info.Mode()&(os.ModeDir|os.ModeSocket) != 0
}

type granter struct {
	*tree
	scratch bool
	grants  []spec.Grant
}

// walk grants p and all beneath it. around is the access just outside it, and
// open says that a grant further out is writable, so that masks are mounts.
func (g *granter) walk(p *place, around spec.Access, open bool) {
	add := func(path string, access spec.Access) {
		g.grants = append(g.grants, spec.Grant{Path: path, Access: access, Origin: spec.User})
	}
	g.settle(p)
	if access, ok := g.accessOf(p, around, open); ok {
		add(p.path, access)
		around = access
	}
	if p.kind == devices && open {
		// The host's /dev is covered, so the new one needs these of its own.
		for _, path := range []string{"/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"} {
			if _, err := os.Readlink(path); err == nil {
				add(path, spec.List)
			}
		}
		if _, err := os.Lstat("/dev/pts"); err == nil && (p.children["pts"] == nil || p.children["pts"].kind == passage) {
			add("/dev/pts", spec.Read) // for the name of our terminal; a read-only mount opens no device
		}
		if p.children["shm"] == nil {
			add("/dev/shm", spec.Tmpfs)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.children)) {
		g.walk(p.children[name], around, open || around >= spec.Write)
	}
}

// accessOf is the grant that a place needs, if it needs one.
func (g *granter) accessOf(p *place, around spec.Access, open bool) (spec.Access, bool) {
	hidden := around == spec.Deny || around == spec.Tmpfs
	switch temporary := p.path == "/tmp" || p.path == "/var/tmp" || p.path == "/dev/shm"; p.kind {
	case link:
		return spec.List, open && hidden
	case readOnly:
		return spec.Read, true
	case writable:
		return spec.Write, true
	case device:
		return spec.Device, true
	case directory:
		return spec.Tmpfs, g.scratch && (len(p.children) == 0 || temporary && around == spec.Deny)
	case tmpfs:
		if g.scratch || !temporary {
			return spec.Tmpfs, true
		}
	case devices:
		if open {
			return spec.Tmpfs, true
		}
	case passage:
		return spec.Deny, false
	}
	return spec.Deny, !hidden
}
