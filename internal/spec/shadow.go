package spec

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// grantShadows grants each program on the PATH that hides one of the same name
// further on. Shells and execvp pass over a denied file, and would run that
// other program without a word. One that hides nothing fails aloud, and stays denied.
func (b *builder) grantShadows() {
	var later []int // the granted directories after this one
	for _, dir := range slices.Backward(b.searchDirs()) {
		access := b.accessSoFar(dir)
		// A distribution's own links stay within the system's directories.
		packaged := access == Read && !strings.HasPrefix(dir, "/usr/local/") && within(dir, "/usr")
		switch {
		case len(later) == 0 || packaged:
		case access == Deny && isShims(dir): // many, and all the same few lines
			b.Grants = append(b.Grants, Grant{dir, Read, System})
		default:
			b.grantShadowsIn(dir, access, later)
		}
		if access == Deny {
			continue
		}
		if fd, err := openDirectory(dir); err == nil {
			later = append(later, fd)
		}
	}
	for _, fd := range later {
		_ = unix.Close(fd)
	}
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
		if g.Access > most && within(name, g.Path) {
			most = g.Access
		}
	}
	return most
}

func (b *builder) grantShadowsIn(dir string, access Access, later []int) {
	for _, e := range listDirectory(dir) {
		link := e.Type() == fs.ModeSymlink
		if !link && access != Deny || !slices.ContainsFunc(later, func(other int) bool { return unix.Faccessat(other, e.Name(), unix.X_OK, 0) == nil }) {
			continue
		}
		found, _ := b.paths.resolve(join(dir, e.Name()))
		file := found.path
		if executable(file) != nil || b.accessSoFar(file) != Deny {
			continue
		}
		// An earlier run may have planted the link, so it must lead to that very program.
		if !b.plantable(found.links...) || isProgram(file, e.Name()) && isCompiled(firstLine(file)) {
			b.Grants = append(b.Grants, Grant{file, Read, System}) // which a deny removes
		}
	}
}

func openDirectory(dir string) (int, error) {
	return unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

func listDirectory(dir string) []fs.DirEntry {
	fd, err := openDirectory(dir)
	if err != nil {
		return nil
	}
	f := os.NewFile(uintptr(fd), dir)
	defer func() { _ = f.Close() }()
	entries, _ := f.ReadDir(-1) // what cannot be listed is not granted
	return entries
}

// isProgram says whether file is an installation's copy of the named program.
func isProgram(file, name string) bool {
	stem := func(name string) string { return "-" + strings.TrimRight(name, "0123456789.-") }
	return path.Base(parent(file)) == "bin" && strings.HasSuffix(stem(path.Base(file)), stem(name))
}
