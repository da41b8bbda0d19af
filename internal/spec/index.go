package spec

import (
	"cmp"
	"slices"
)

// Index says what access a spec gives to a path.
type Index struct {
	nodes   map[string]*node
	ordered []*node // parents first
	links   []Grant // of List access: links that keep their names inside a mask or a tmpfs
}

// node is a grant in its place among the others.
type node struct {
	Grant
	effective Access // for a default, raised to what is granted around it
	above     *node  // the nearest grant that holds this one
	open      bool   // a grant that holds it is writable, so only a mount can restrict it
}

// Index resolves the system's defaults and indexes every grant.
func (s *Spec) Index() *Index {
	return newIndex(canonicalSystem(s.Grants), s.Waived&GuaranteeCarveOuts != 0)
}

// Access returns the access of the deepest rule that holds a canonical path,
// or Deny if none does. Beneath a --tmpfs it is Tmpfs.
func (x *Index) Access(canonicalPath string) Access {
	if n := x.deepest(canonicalPath); n != nil {
		return n.effective
	}
	return Deny
}

func (x *Index) deepest(path string) *node {
	for ; ; path = parent(path) {
		if n := x.nodes[path]; n != nil || path == "/" {
			return n
		}
	}
}

func newIndex(grants []Grant, waiveCarveOuts bool) *Index {
	grants = distinct(grants)
	slices.SortStableFunc(grants, func(a, b Grant) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	x := &Index{nodes: make(map[string]*node, len(grants))}
	nodes := make([]node, len(grants))
	for i, g := range grants {
		if g.Access == List {
			x.links = append(x.links, g)
			continue
		}
		n := &nodes[i]
		*n = node{Grant: g, effective: g.Access, above: x.deepest(g.Path)}
		if above := n.above; above != nil {
			n.open = above.open || above.effective >= Write
			switch {
			case above.hides() && g.Origin == System:
				continue
			case above.hides():
			case g.Origin != User:
				n.effective = max(g.Access, above.effective)
			case waiveCarveOuts && above.effective == Write && g.Access < Write:
				continue
			}
		}
		x.nodes[g.Path] = n
		x.ordered = append(x.ordered, n)
	}
	return x
}

// hides says that the host's files are out of reach beneath n.
func (n *node) hides() bool { return n.effective == Deny || n.effective == Tmpfs }

// distinct leaves one grant for each path: the user's last, or else the widest
// default. Writing to a default device does not cost it its ioctls, nor gain
// it a chmod, so there the default stays.
func distinct(grants []Grant) []Grant {
	kept := make([]Grant, 0, len(grants))
	places := make(map[string]int, len(grants))
	for _, g := range grants {
		i, seen := places[g.Path]
		switch {
		case !seen:
			places[g.Path] = len(kept)
			kept = append(kept, g)
		case g.Origin == User && g.Access == Write && kept[i].Access == Device:
			kept[i].Origin = Run // which a deny above it does not remove
		case g.Origin == User,
			kept[i].Origin != User && cmp.Or(cmp.Compare(g.Access, kept[i].Access), cmp.Compare(g.Origin, kept[i].Origin)) > 0:
			kept[i] = g
		}
	}
	return kept
}

// canonicalSystem resolves the links in System grants, so that they can be
// compared with the user's rules.
func canonicalSystem(grants []Grant) []Grant {
	paths := resolver{}
	grants = slices.Clone(grants)
	for i, g := range grants {
		if g.Origin == System {
			grants[i].Path = cmp.Or(paths.canonical(g.Path), g.Path)
		}
	}
	return grants
}
