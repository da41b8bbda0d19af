package spec

import (
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// grantShadows grants each program on the PATH that hides one of the same name
// further on. Shells and execvp pass over a denied file, and would run that
// other program without a word. One that hides nothing fails aloud, and stays denied.
func (b *builder) grantShadows() {
	var later []*searched // the granted directories after this one
	buffer := make([]byte, 4<<10)
	for _, name := range slices.Backward(b.searchDirs()) {
		dir := &searched{name: name, access: b.accessSoFar(name)}
		// A distribution's own links stay within the system's directories.
		packaged := dir.access == Read && !strings.HasPrefix(name, "/usr/local/") && Within(name, "/usr")
		switch {
		case len(later) == 0 || packaged:
		case dir.access == Deny && isShims(name): // many, and all the same few lines
			b.Grants = append(b.Grants, Grant{name, Read, System})
		default:
			dir.list(buffer)
			b.grantShadowsIn(dir, later)
		}
		if dir.access != Deny {
			later = append(later, dir)
		}
	}
}

// searched is a directory on the PATH. Every launch looks at these, so they are
// asked as little as can be.
type searched struct {
	name    string
	access  Access
	listed  bool
	entries []string // sorted
	links   []string // those of them that may be links
}

func (d *searched) list(buffer []byte) {
	fd, err := unix.Open(d.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if d.listed = err == nil; !d.listed { // what cannot be listed is not granted
		return
	}
	for n, _ := unix.ReadDirent(fd, buffer); n > 0; n, _ = unix.ReadDirent(fd, buffer) {
		for rest := buffer[:n]; len(rest) > 0; {
			kind, before := rest[unsafe.Offsetof(unix.Dirent{}.Type)], len(d.entries)
			var used int
			used, _, d.entries = unix.ParseDirent(rest[:binary.NativeEndian.Uint16(rest[unsafe.Offsetof(unix.Dirent{}.Reclen):])], 1, d.entries)
			if rest = rest[used:]; kind != unix.DT_REG {
				d.links = append(d.links, d.entries[before:]...)
			}
		}
	}
	_ = unix.Close(fd)
	slices.Sort(d.entries)
}

func (d *searched) has(name string) bool {
	if _, found := slices.BinarySearch(d.entries, name); d.listed && !found {
		return false
	}
	return unix.Access(join(d.name, name), unix.X_OK) == nil
}

// searchDirs is the directories of the command's PATH that exist, once each.
func (b *builder) searchDirs() (dirs []string) {
	seen := map[string]bool{}
	for dir := range strings.SplitSeq(b.searchPath(), ":") {
		found, err := b.paths.resolve(join(b.Dir, dir))
		// A planted link must not put a directory outside on the PATH.
		if dir = found.path; err == nil && !seen[dir] && (b.accessSoFar(dir) != Deny || !b.plantable(found.links...)) {
			seen[dir], dirs = true, append(dirs, dir)
		}
	}
	return dirs
}

// accessSoFar is the most that any grant gives to a canonical path.
func (b *builder) accessSoFar(name string) (most Access) {
	for _, g := range b.Grants {
		if g.Access > most && Within(name, g.Path) {
			most = g.Access
		}
	}
	return most
}

func (b *builder) grantShadowsIn(dir *searched, later []*searched) {
	names := dir.entries
	if dir.access != Deny { // only a link can lead out of it
		names = dir.links
	}
	for _, name := range names {
		if !slices.ContainsFunc(later, func(other *searched) bool { return other.has(name) }) {
			continue
		}
		found, _ := b.paths.resolve(join(dir.name, name))
		file := found.path
		if executable(file) != nil || b.accessSoFar(file) != Deny {
			continue
		}
		// An earlier run may have planted the link, so it must lead to that very program.
		if !b.plantable(found.links...) || isProgram(file, name) && isCompiled(firstLine(file)) {
			b.Grants = append(b.Grants, Grant{file, Read, System}) // which a deny removes
		}
	}
}

// isProgram says whether file is an installation's copy of the named program.
func isProgram(file, name string) bool {
	stem := func(name string) string { return "-" + strings.TrimRight(name, "0123456789.-") }
	return path.Base(parent(file)) == "bin" && strings.HasSuffix(stem(path.Base(file)), stem(name))
}
