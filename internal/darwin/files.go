package darwin

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// operations is a set of the Seatbelt operations that a grant governs.
type operations uint8

const (
	reading operations = 1 << iota
	executing
	driving // a device
	changing

	everything = reading | executing | driving | changing
)

// String names file-write-data beside its wildcard. Devices are allowed by that
// name, and then only a rule with the same name can overrule them.
func (o operations) String() string {
	var names []string
	for i, name := range [...]string{"file-read*", "file-map-executable process-exec", "file-write-data file-ioctl", "file-write* network-bind network-inbound"} {
		if o&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func operationsOf(a spec.Access) operations {
	switch a {
	case spec.Read:
		return reading | executing
	case spec.Device:
		return reading | driving
	case spec.Write:
		return everything
	}
	return 0
}

// place is a path at which access may change.
type place struct {
	path   string
	reason string // set for one of systemPaths, which needs no parameter
}

// tree is the places, parents first, and the access at each.
type tree struct {
	places []place
	index  *spec.Index
}

// newTree merges the spec's grants with the defaults of macOS, which stand in
// for any that the spec has for another system.
func newTree(s *spec.Spec, r Run) tree {
	var own, defaults []spec.Grant
	for _, g := range s.Grants {
		if g.Origin != spec.System {
			g.Path = kernelSpelling(g.Path)
			own = append(own, g)
		}
	}
	// Under a granted root, only a rule of the user's can deny a path.
	denials := (&spec.Spec{Grants: append([]spec.Grant{{Path: "/", Access: spec.Read, Origin: spec.Run}}, own...), Waived: s.Waived}).Index()
	var t tree
	grant := func(at place, access spec.Access) {
		if denials.Access(at.path) != spec.Deny {
			t.places = append(t.places, at)
			defaults = append(defaults, spec.Grant{Path: at.path, Access: access, Origin: spec.Run})
		}
	}
	for _, row := range systemPaths {
		for name := range strings.SplitSeq(row.paths, " ") {
			grant(place{name, row.reason}, row.access)
		}
	}
	for _, name := range r.Tools {
		grant(place{path: kernelSpelling(name)}, spec.Read)
	}
	for _, name := range r.Terminals {
		grant(place{path: name}, spec.Device)
	}
	for _, g := range own {
		t.places = append(t.places, place{path: g.Path})
	}
	t.index = (&spec.Spec{Grants: append(defaults, own...), Waived: s.Waived}).Index()
	seen := map[string]bool{}
	t.places = slices.DeleteFunc(t.places, func(p place) bool {
		again := seen[p.path]
		seen[p.path] = true
		return again
	})
	slices.SortStableFunc(t.places, func(a, b place) int { return cmp.Compare(depth(a.path), depth(b.path)) })
	return t
}

func depth(name string) int { return strings.Count(strings.TrimSuffix(name, "/"), "/") }

// around is the access to the directory that holds a path.
func (t tree) around(name string) spec.Access {
	if name == "/" {
		return spec.Deny
	}
	return t.index.Access(path.Dir(name))
}

// files writes a rule wherever access changes, so that the deepest comes last.
func (w *writer) files(s *spec.Spec, r Run) {
	t := newTree(s, r)
	w.section("Files, from shallow to deep")
	for _, p := range t.places {
		here, around := operationsOf(t.index.Access(p.path)), operationsOf(t.around(p.path))
		allowed, denied := here&^around, around&^here
		if here == 0 {
			denied = everything // also what the base allows by pattern
		}
		if allowed|denied == 0 {
			continue
		}
		filter := `(subpath "` + p.path + `")) ; ` + p.reason
		if p.reason == "" {
			filter = "(subpath " + w.param(p.path) + "))"
		}
		if allowed != 0 {
			w.line(fmt.Sprintf("(allow %v %s", allowed, filter))
		}
		if denied != 0 {
			w.line(fmt.Sprintf("(deny %v %s", denied, filter))
		}
	}
	if pinned := t.pinned(); len(pinned) > 0 {
		w.section("Rules hold names, so a writable root, and the way to a carve-out, cannot be renamed")
		for _, name := range pinned {
			w.line("(deny file-write-unlink (literal " + w.param(name) + "))")
		}
	}
	if t.index.Access(dataVolume) != spec.Deny {
		w.section("The rules above know the user's files by their short names only",
			fmt.Sprintf(`(deny %v (subpath "%s"))`, everything, dataVolume))
	}
}

// pinned lists the writable paths that must keep their names.
func (t tree) pinned() (names []string) {
	seen := map[string]bool{"/": true}
	pin := func(name string) {
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	for _, p := range t.places {
		switch writable, inWritable := t.index.Access(p.path) == spec.Write, t.around(p.path) == spec.Write; {
		case writable && !inWritable:
			pin(p.path)
		case inWritable && !writable:
			for dir := path.Dir(p.path); !seen[dir]; dir = path.Dir(dir) {
				pin(dir) // up to the writable root, which is pinned already
			}
		}
	}
	return names
}
