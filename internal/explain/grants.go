package explain

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"gosandbox/internal/spec"
)

// crowd is how many grants in one directory are replaced by one for all of it.
const crowd = 3

// need is the least grant that allows a denial about a file.
func (s Setting) need(d Denial) spec.Grant {
	g := spec.Grant{Path: d.Item, Access: d.Kind.access()}
	info, err := os.Lstat(d.Item)
	switch dir := path.Dir(d.Item); {
	case spec.Within(d.Item, "/proc") && !spec.Within(d.Item, "/proc/sys"):
		g.Path = "/proc" // the next run has other process ids
	case d.Kind == Create && err == nil && s.Shared(dir):
		// It has been made since, as under learn, so it can be granted alone.
	case d.Kind == Create, d.Kind == Remove, err == nil && info.Mode().Type() == fs.ModeSymlink:
		g.Path = dir
	}
	return g
}

// cover is a few grants that together allow many.
type cover map[spec.Grant]bool

// cover groups what the denials need by directory.
func (s Setting) cover(denials []Denial, needs []spec.Grant) cover {
	c, secret, managers := cover{}, map[string]bool{}, map[string]bool{}
	var byDepth [][]spec.Grant
	add := func(g spec.Grant) {
		depth := strings.Count(g.Path, "/")
		for len(byDepth) <= depth {
			byDepth = append(byDepth, nil)
		}
		if !c[g] {
			c[g], byDepth[depth] = true, append(byDepth[depth], g)
		}
	}
	for i, g := range needs {
		switch d := denials[i]; {
		case g.Path == "" || d.Rule.Name != "" || s.offLimits(g.Path) != "":
		case s.isStore(g.Path):
			for dir := range upwards(g.Path) {
				secret[dir] = true
			}
		case g.Access == spec.Read:
			add(spec.Grant{Path: s.managerOf(g.Path, managers), Access: g.Access})
		default:
			add(g)
		}
	}
	for depth := len(byDepth) - 1; depth > 1; depth-- {
		inside := map[spec.Grant]int{}
		for _, g := range byDepth[depth] {
			g.Path = path.Dir(g.Path)
			if inside[g]++; inside[g] == crowd && !secret[g.Path] && s.MayWiden(g.Path) {
				add(g)
			}
		}
	}
	return c
}

// managerOf is the root of the version manager that holds name, or else name.
func (s Setting) managerOf(name string, known map[string]bool) string {
	for dir := range upwards(path.Dir(name)) {
		is, asked := known[dir]
		if !asked {
			is = spec.IsManager(dir) && s.MayWiden(dir)
			known[dir] = is
		}
		if is {
			return dir
		}
	}
	return name
}

// holding is the widest grant of the cover that allows need, or else need.
func (c cover) holding(need spec.Grant) spec.Grant {
	widest := need
	for _, access := range []spec.Access{spec.Read, spec.Write} {
		for dir := range upwards(need.Path) {
			if g := (spec.Grant{Path: dir, Access: access}); access >= need.Access && c[g] {
				widest = g
			}
		}
	}
	return widest
}

// upwards yields a path and each directory above it, short of the root.
func upwards(name string) func(func(string) bool) {
	return func(yield func(string) bool) {
		for dir := name; len(dir) > 1 && yield(dir); {
			dir = dir[:max(0, strings.LastIndexByte(dir, '/'))]
		}
	}
}
