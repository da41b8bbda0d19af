package beneath

import (
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// pathAbove stands in for the path of a directory that lies deeper than the
// kernel will spell out: it is somewhere beneath the first ancestor that does not.
func pathAbove(f File) (string, error) {
	for own := false; ; own = true {
		parent, err := unix.Openat(f.FD, "..", handleFlags, 0)
		if own {
			f.Close()
		}
		if err != nil {
			return "", err
		}
		f = File{FD: parent}
		if above, err := f.Path(); err != unix.ENAMETOOLONG {
			f.Close()
			return above + "/...", err
		}
	}
}

// pathMapped does the same for a regular file. The list of our mappings spells
// out a path of any length.
func pathMapped(f File) (string, error) {
	fd, err := unix.Open(f.Link(), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOATIME|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", unix.ENAMETOOLONG
	}
	defer File{FD: fd}.Close()
	mapping, err := unix.MmapPtr(fd, 0, nil, 1, unix.PROT_NONE, unix.MAP_PRIVATE)
	if err != nil {
		return "", unix.ENAMETOOLONG
	}
	defer func() { _ = unix.MunmapPtr(mapping, 1) }()
	maps, _ := os.ReadFile("/proc/self/maps")
	_, line, _ := strings.Cut("\n"+string(maps), fmt.Sprintf("\n%08x-", uintptr(mapping)))
	line, _, _ = strings.Cut(line, "\n")
	// A newline in a name is shown as an escape, which another name could spell.
	if _, name, _ := strings.Cut(line, "/"); len(name) >= unix.PathMax-1 && !strings.Contains(name, `\012`) {
		return path.Dir("/"+name[:unix.PathMax-1]) + "/...", nil
	}
	return "", unix.ENAMETOOLONG
}

// locateDeep finds a file that lies deeper than the kernel will spell out, by
// finding it again in the directory that the call named.
func (c Caller) locateDeep(t target, st *unix.Stat_t) (string, error) {
	parent, name := path.Split(t.name)
	dir, err := c.Resolve(t.dir, parent+".", true)
	if err != nil {
		return "", unix.ENAMETOOLONG
	}
	defer dir.Close()
	var again unix.Stat_t
	if unix.Fstatat(dir.FD, name, &again, unix.AT_SYMLINK_NOFOLLOW) != nil || IDOf(&again) != IDOf(st) {
		return "", unix.ENAMETOOLONG
	}
	p, err := c.Locate(dir)
	return p.Path + "/" + name, err
}
