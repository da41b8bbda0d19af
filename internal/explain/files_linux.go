package explain

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// openFor is a set of R_OK and W_OK.
type openFor uint32

func openedFor(flags int) openFor {
	return [...]openFor{unix.O_RDONLY: unix.R_OK, unix.O_WRONLY: unix.W_OK, unix.O_RDWR: unix.R_OK | unix.W_OK, unix.O_ACCMODE: 0}[flags&unix.O_ACCMODE]
}

func isDir(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFDIR }

// found is a file that a call names.
type found struct {
	beneath.File
	*beneath.Place
}

func (s sight) find(dir int, name string, follow bool) (found, error) {
	f, err := s.Resolve(dir, name, follow)
	if err != nil {
		return found{}, err
	}
	p, err := s.Locate(f)
	if err != nil {
		f.Close()
	}
	return found{f, p}, err
}

// permits says whether ordinary permissions allow it. If they do not, no flag would help.
func (f found) permits(mode openFor) bool {
	return unix.Faccessat(unix.AT_FDCWD, f.Link(), uint32(mode), unix.AT_EACCESS) == nil
}

// fileCall works out what Landlock will say to a call that names files.
func (s sight) fileCall() {
	const cwd = unix.AT_FDCWD
	switch a := s.Args; s.Name {
	case "openat":
		s.open(s.Int(0), a[1], s.Int(2))
	case "open":
		s.open(cwd, a[0], s.Int(1))
	case "creat":
		s.open(cwd, a[0], unix.O_WRONLY|unix.O_CREAT)
	case "execve":
		s.execute(s.name(a[0]))
	case "mkdir", "mknod":
		s.create(cwd, s.name(a[0]))
	case "mkdirat", "mknodat":
		s.create(s.Int(0), s.name(a[1]))
	case "symlink":
		s.create(cwd, s.name(a[1]))
	case "symlinkat":
		s.create(s.Int(1), s.name(a[2]))
	case "unlink", "rmdir":
		s.remove(cwd, s.name(a[0]), s.Name == "rmdir")
	case "unlinkat":
		s.remove(s.Int(0), s.name(a[1]), s.Int(2)&unix.AT_REMOVEDIR != 0)
	case "rename", "link":
		s.move(cwd, s.name(a[0]), cwd, s.name(a[1]))
	case "renameat", "renameat2", "linkat":
		s.move(s.Int(0), s.name(a[1]), s.Int(2), s.name(a[3]))
	}
}

// name is a path of the caller's, or "", which names nothing.
func (s sight) name(address uint64) string {
	name, _ := s.Path(address)
	if s.Class == filter.Scratch && strings.HasPrefix(name, "/dev/shm/") {
		return "" // the host's if that is granted, and otherwise the run's own
	}
	return name
}

func (s sight) open(dir int, address uint64, flags int) {
	if flags&unix.O_PATH != 0 {
		return
	}
	const exclusive = unix.O_CREAT | unix.O_EXCL
	name, wants := s.name(address), openedFor(flags)
	if flags&exclusive == exclusive {
		s.create(dir, name)
		return
	}
	f, err := s.find(dir, name, flags&unix.O_NOFOLLOW == 0)
	switch {
	case err == unix.ENOENT && flags&unix.O_CREAT != 0 && !strings.HasSuffix(name, "/"):
		s.create(dir, s.pastLinks(dir, name))
		return
	case err != nil:
		s.masked(Read, dir, name)
		return
	}
	defer f.Close()
	if flags&unix.O_TRUNC != 0 {
		wants |= unix.W_OK
	}
	switch kind := f.Stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR && flags&unix.O_TMPFILE == unix.O_TMPFILE:
		s.judge(Write, f, f.Place.Path, unix.W_OK|unix.X_OK)
	case kind == unix.S_IFDIR && wants == unix.R_OK && flags&unix.O_CREAT == 0:
		s.judge(List, f, f.Place.Path, wants)
	case kind == unix.S_IFDIR, kind == unix.S_IFLNK, kind == unix.S_IFSOCK, flags&unix.O_DIRECTORY != 0:
	case wants&^s.streams[beneath.IDOf(&f.Stat)] == 0 && !s.isMask(f.Place.Path), f.Nameless(), !path.IsAbs(f.Place.Path):
	case wants == unix.R_OK:
		s.judge(Read, f, f.Place.Path, wants)
	default:
		s.judge(Write, f, f.Place.Path, wants)
	}
}

// pastLinks is where a link that leads to nothing would have a file created.
func (s sight) pastLinks(dir int, name string) string {
	const maxLinks = 40
	for range maxLinks {
		f, err := s.Resolve(dir, name, false)
		if err != nil {
			break
		}
		buffer := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(f.FD, "", buffer)
		if f.Close(); err != nil {
			break
		}
		if parent, _ := path.Split(name); buffer[0] == '/' {
			name = string(buffer[:n])
		} else {
			name = parent + string(buffer[:n])
		}
	}
	return name
}

// Starts judges the command's first exec, which is not trapped.
func (w *Watcher) Starts(program string) {
	for range MaxStarters {
		next, _ := StartedBy(program)
		fd, err := unix.Open(next, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		f := beneath.File{FD: fd}
		program, _ = f.Path()
		if f.Close(); !w.allows(Execute, program) {
			w.record(Denial{Kind: Execute, Item: program, Program: path.Base(w.policy.Program.Path)})
		}
	}
}

// execute judges a program, and then its interpreter or its loader.
func (s sight) execute(name string) {
	for range MaxStarters {
		f, err := s.find(unix.AT_FDCWD, name, true)
		if err != nil {
			s.masked(Execute, unix.AT_FDCWD, name)
			return
		}
		if name = ""; f.Stat.Mode&unix.S_IFMT == unix.S_IFREG || s.isMask(f.Place.Path) {
			if !f.Nameless() {
				s.judge(Execute, f, f.Place.Path, unix.X_OK)
			}
			if f.Stat.Mode&0o111 != 0 {
				name, _ = StartedBy(f.Link())
			}
		}
		if f.Close(); name == "" {
			return
		}
	}
}

// entry is a name in a directory.
type entry struct {
	dir    found
	path   string
	exists bool
	stat   unix.Stat_t
}

func (s sight) entry(dir int, name string) (e entry, ok bool) {
	parent, base := path.Split(strings.TrimRight(name, "/"))
	if base == "" || base == "." || base == ".." {
		return e, false
	}
	var err error
	if e.dir, err = s.find(dir, parent+".", true); err != nil {
		s.masked(Write, dir, parent)
		return e, false
	}
	e.path = path.Join(e.dir.Place.Path, base)
	e.exists = unix.Fstatat(e.dir.FD, base, &e.stat, unix.AT_SYMLINK_NOFOLLOW) == nil
	return e, true
}

func (s sight) change(kind Kind, e entry) { s.judge(kind, e.dir, e.path, unix.W_OK|unix.X_OK) }

func (s sight) create(dir int, name string) {
	if e, ok := s.entry(dir, name); ok {
		defer e.dir.Close()
		if !e.exists {
			s.change(Create, e)
		}
	}
}

func (s sight) remove(dir int, name string, directory bool) {
	if e, ok := s.entry(dir, name); ok {
		defer e.dir.Close()
		if e.exists && isDir(&e.stat) == directory {
			s.change(Remove, e)
		}
	}
}

// move judges a rename or a link. Both need the two directories to be writable.
func (s sight) move(fromDir int, fromName string, toDir int, toName string) {
	from, ok := s.entry(fromDir, fromName)
	if !ok {
		return
	}
	defer from.dir.Close()
	to, ok := s.entry(toDir, toName)
	if !ok {
		return
	}
	defer to.dir.Close()
	keeps := strings.HasPrefix(string(s.Name), "link") || s.Name == "renameat2" && s.Args[4]&unix.RENAME_NOREPLACE != 0
	if !from.exists || to.exists && keeps || from.dir.Stat.Dev != to.dir.Stat.Dev {
		return
	}
	if s.owns(from.path) {
		s.keep(to.path)
	}
	if s.change(Remove, from); to.exists {
		s.change(Remove, to)
	} else {
		s.change(Create, to)
	}
}

// allows is the policy's verdict on doing something to a canonical path.
func (w *Watcher) allows(kind Kind, item string) bool {
	switch access := w.index.Access(item); kind {
	case List:
		return w.index.Lists(item)
	case Read, Execute:
		return access >= spec.Read
	case Write:
		return access >= spec.Device
	case Create, Remove:
		return access >= spec.Write && w.index.Access(path.Dir(item)) >= spec.Write
	default:
		return access >= spec.Write
	}
}

// denial names the user's rule if that carves item out of a grant.
func (w *Watcher) denial(kind Kind, item string) Denial {
	d := Denial{Kind: kind, Item: item}
	if rule, found := w.index.CarveOut(item, w.policy.Dir); found {
		d.Rule = Flag{rule.Access.String(), rule.Path}
	}
	return d
}

// judge records a denial of item, unless ordinary permissions on f refuse mode anyway.
func (s sight) judge(kind Kind, f found, item string, mode openFor) {
	if s.Used != nil {
		s.Used(item)
	}
	if s.allows(kind, item) || s.isOptional(kind, item) {
		return
	}
	// What a mount shows is not the file's own permissions.
	if s.index.Mounted(item) || f.permits(mode) {
		s.beyond(s.denial(kind, item))
	}
}

// isOptional knows the writes that runtimes try and do without, which are not
// worth what granting them would open.
func (s sight) isOptional(kind Kind, item string) bool {
	bytecode := strings.Contains(item, "/__pycache__") && (kind == Create || strings.HasPrefix(string(s.Name), "rename"))
	return bytecode || spec.Within(item, "/proc") && path.Base(item) == "coredump_filter"
}

// isMask says whether a deny has mounted something over a path.
func (w *Watcher) isMask(item string) bool {
	return w.masks && w.index.Mounted(item) && w.index.Access(item) == spec.Deny
}

// masked explains a file that the command cannot find because a deny hides it.
func (s sight) masked(kind Kind, dir int, name string) {
	if !s.masks || name == "" {
		return
	}
	if !path.IsAbs(name) {
		start, err := s.Descriptor(dir)
		if err != nil {
			return
		}
		from, _ := start.Path()
		start.Close()
		name = from + "/" + name
	}
	if name = path.Clean(name); s.isMask(name) && exists(name) {
		s.beyond(s.denial(kind, name))
	}
}

// metadata explains a change of mode, owner, times or attributes.
func (s sight) metadata(reply filter.Reply) {
	item, tell := reply.Denied, s.refused
	if item == "" && s.Needed != nil {
		// Answering it again, and refusing it this time, names its file.
		item, tell = s.Change(func(*beneath.Place) spec.Access { return spec.Deny }).Denied, s.beyond
	}
	var st unix.Stat_t
	if !path.IsAbs(item) || unix.Lstat(item, &st) != nil {
		return
	}
	touches := strings.Contains(string(s.Name), "time") || strings.Contains(string(s.Name), "xattr")
	if uid := unix.Geteuid(); uid != 0 && int(st.Uid) != uid && (!touches || unix.Access(item, unix.W_OK) != nil) {
		return // only its owner could
	}
	switch access := s.index.Access(item); {
	case access < spec.Device && st.Mode&unix.S_IFMT != unix.S_IFCHR:
		tell(s.denial(Metadata, item))
	case reply.Denied != "": // a set-uid bit, or a device's mode, which no grant allows
		tell(Denial{Kind: Syscall, Item: string(s.Name) + " on " + item, Allow: Flag{"waive", spec.GuaranteeMetadata.String()}})
	}
}
