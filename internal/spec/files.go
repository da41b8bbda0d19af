package spec

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
)

// Files works out how Linux holds the grants. Rules names only the host's
// files: whoever mounts a Tmpfs adds the rule for it.
func (s *Spec) Files() (Files, error) {
	grants, waived := s.Grants, s.Waived&GuaranteeCarveOuts != 0
	if !slices.ContainsFunc(grants, func(g Grant) bool {
		return g.Access == Deny || g.Access == Tmpfs || g.Origin == User && g.Access != Write
	}) {
		return Files{Rules: grants}, nil
	}
	x := newIndex(grants, waived)
	// A mount covers its path under every name. Arithmetic has to know the names.
	if slices.ContainsFunc(x.ordered, (*node).subtracts) {
		grants = canonicalSystem(grants)
		x = newIndex(grants, waived)
	}
	rules, err := x.rules(grants)
	return Files{rules, x.mounts()}, err
}

// rules takes a deny out of a read-only grant by granting everything beside
// the way to it instead. It keeps the order of grants, from which x was made.
func (x *Index) rules(grants []Grant) ([]Grant, error) {
	var way []string
	onWay := map[string]bool{}
	for _, n := range x.ordered {
		if n.subtracts() {
			way = appendAncestors(way, n.Path, onWay)
		}
	}
	rules := make([]Grant, 0, len(x.ordered))
	for _, g := range distinct(grants) {
		if n := x.nodes[g.Path]; n != nil && !n.hides() && !onWay[n.Path] {
			rules = append(rules, n.Grant)
		}
	}
	for _, dir := range way {
		if x.Access(dir) != Read {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, prefixed("cannot grant what lies beside a denied path", pathProblem(dir, err))
		}
		rules = append(rules, Grant{dir, List, Run})
		for _, e := range entries {
			// A rule on a link would grant its target. System lets an entry vanish before the launch.
			if path := join(dir, e.Name()); e.Type()&fs.ModeSymlink == 0 && !onWay[path] && x.nodes[path] == nil {
				rules = append(rules, Grant{path, Read, System})
			}
		}
	}
	return rules, nil
}

// subtracts says that n is a deny with no writable grant around it.
func (n *node) subtracts() bool { return n.effective == Deny && !n.open }

func (x *Index) mounts() (mounts []Grant) {
	for _, n := range x.ordered {
		if n.needsMount() {
			mounts = append(mounts, Grant{n.Path, n.effective, n.Origin})
		}
	}
	for _, link := range x.links {
		if n := x.deepest(link.Path); n != nil && (n.effective == Tmpfs || n.effective == Deny && n.open) {
			mounts = append(mounts, link)
		}
	}
	slices.SortFunc(mounts, func(a, b Grant) int { return cmp.Compare(a.Path, b.Path) })
	return mounts
}

func (n *node) needsMount() bool {
	switch {
	case n.effective == Tmpfs:
		return true
	case !n.open:
		return false
	case n.effective == Device:
		return n.above.effective != Write
	case n.effective == Deny:
		return !n.above.hides()
	}
	return n.effective != n.above.effective
}

// appendAncestors appends the directories above path that are not yet seen.
func appendAncestors(dirs []string, path string, seen map[string]bool) []string {
	for path != "/" && !seen[parent(path)] {
		path = parent(path)
		seen[path] = true
		dirs = append(dirs, path)
	}
	return dirs
}
