package confine

import (
	"fmt"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// View is a private mount namespace, for what Landlock cannot say: less access
// inside more. Nothing in it is ever made on the host's file systems.
type View struct {
	mounts  []mount
	needsNS bool // of a user, to be allowed to mount

	opened []*step // in the table that we share with the child
	root   *step
}

type mount struct {
	spec.Grant
	dir    bool
	parent *mount // the nearest mount above
	fd     *step
	holds  bool // other mounts
}

// NewView prepares the view for a spec's mounts, and is nil if there are none.
func NewView(h *probe.Host, mounts []spec.Grant, fds []spec.PassFD) (*View, error) {
	if len(mounts) == 0 {
		return nil, nil
	}
	v := &View{mounts: make([]mount, len(mounts)), needsNS: !h.Capable(unix.CAP_SYS_ADMIN)}
	byPath := make(map[string]*mount, len(mounts))
	for i, g := range mounts {
		m := &v.mounts[i]
		m.Grant = g
		for dir := g.Path; dir != "/" && m.parent == nil; m.parent = byPath[dir] {
			dir = filepath.Dir(dir)
		}
		var st unix.Stat_t
		switch err := unix.Lstat(g.Path, &st); {
		case g.Path == "/":
			return nil, &spec.Problem{Cause: "/ itself cannot be replaced or carved out", Remedy: "name the directories beneath it"}
		case err != nil && (g.Access != spec.Tmpfs || !m.parent.isBlank()):
			return nil, fmt.Errorf("cannot carve out %s: %w", spec.Quote(g.Path), err)
		}
		m.dir = g.Access == spec.Tmpfs || st.Mode&unix.S_IFMT == unix.S_IFDIR
		if byPath[g.Path] = m; m.parent != nil {
			m.parent.holds = true
		}
	}
	for _, fd := range fds {
		if err := leadsAround(fd, byPath); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// leadsAround refuses a descriptor that would take the command back to the
// host's own mounts, where no carve-out holds: a directory, or a file that the
// command could open again for writing.
func leadsAround(fd spec.PassFD, byPath map[string]*mount) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd.From, &st); err != nil {
		return err
	}
	path, _ := beneath.File{FD: fd.From}.Path()
	var nearest *mount
	for dir := path; filepath.IsAbs(dir) && dir != "/" && nearest == nil; dir = filepath.Dir(dir) {
		nearest = byPath[dir]
	}
	flags, _ := unix.FcntlInt(uintptr(fd.From), unix.F_GETFL, 0)
	carved := nearest != nil && (nearest.Access == spec.Deny || nearest.Access == spec.Read)
	if st.Mode&unix.S_IFMT == unix.S_IFDIR || carved && flags&unix.O_ACCMODE != unix.O_RDWR {
		return &spec.Problem{
			Cause:  fmt.Sprintf("cannot hold carve-outs: descriptor %d is %s, and leads around them", fd.To, spec.Quote(path)),
			Remedy: "pass a file's contents through a pipe, and a directory by its name",
		}
	}
	return nil
}

// isBlank reports whether m is a new, empty file system.
func (m *mount) isBlank() bool {
	return m != nil && m.dir && (m.Access == spec.Deny || m.Access == spec.Tmpfs)
}

func (v *View) build(l *steps, rules *Ruleset) {
	if v == nil {
		return
	}
	v.unshare(l)
	// Every source is taken before anything is covered.
	for i := range v.mounts {
		v.make(l, &v.mounts[i], rules)
	}
	for i := range v.mounts {
		v.attach(l, &v.mounts[i])
	}
	for i := range v.mounts {
		if m := &v.mounts[i]; m.Access == spec.Deny && m.dir {
			restrict(l, m, 0, unix.MOUNT_ATTR_RDONLY)
		}
	}
	v.root = l.add(StepNamespace, unix.SYS_OPENAT, atCwd, l.text("/"), unix.O_PATH|unix.O_CLOEXEC)
}

func (v *View) unshare(l *steps) {
	if !v.needsNS {
		l.add(StepNamespace, unix.SYS_UNSHARE, unix.CLONE_NEWNS)
	} else {
		l.add(StepNamespace, unix.SYS_UNSHARE, unix.CLONE_NEWNS|unix.CLONE_NEWUSER)
		// The maps of a process that is not dumpable belong to root.
		l.add(StepNamespace, unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 1)
		for _, file := range [][2]string{
			{"setgroups", "deny"},
			{"uid_map", fmt.Sprintf("%d %[1]d 1", unix.Geteuid())},
			{"gid_map", fmt.Sprintf("%d %[1]d 1", unix.Getegid())},
		} {
			fd := v.keep(l.add(StepNamespace, unix.SYS_OPENAT, atCwd, l.text("/proc/self/"+file[0]), unix.O_WRONLY|unix.O_CLOEXEC))
			l.add(StepNamespace, unix.SYS_WRITE, 0, l.text(file[1]), uintptr(len(file[1]))).with(0, fd)
		}
	}
	l.add(StepNamespace, unix.SYS_MOUNT, 0, l.text("/"), 0, unix.MS_REC|unix.MS_PRIVATE)
}

// make makes a mount, not yet attached.
func (v *View) make(l *steps, m *mount, rules *Ruleset) {
	switch {
	case m.isBlank():
		v.makeBlank(l, m, rules)
	case m.Access == spec.Deny:
		// Not even root can open a device on a mount that allows none.
		v.clone(l, m, "/dev/null")
		restrict(l, m, 0, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	case m.Access == spec.Read:
		v.clone(l, m, m.Path)
		restrict(l, m, unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY)
	default:
		v.clone(l, m, m.Path)
	}
}

func (v *View) makeBlank(l *steps, m *mount, rules *Ruleset) {
	mode := "0"
	if m.Access == spec.Tmpfs {
		mode = "755"
	} else if m.holds {
		mode = "311" // to be passed through; it ends up read-only
	}
	fs := m.step(l, unix.SYS_FSOPEN, l.text("tmpfs"), unix.FSOPEN_CLOEXEC)
	m.step(l, unix.SYS_FSCONFIG, 0, unix.FSCONFIG_SET_STRING, l.text("mode"), l.text(mode)).with(0, fs)
	m.step(l, unix.SYS_FSCONFIG, 0, unix.FSCONFIG_CMD_CREATE).with(0, fs)
	m.fd = v.keep(m.step(l, unix.SYS_FSMOUNT, 0, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV).with(0, fs))
	m.step(l, unix.SYS_CLOSE).with(0, fs)
	if m.Access == spec.Tmpfs {
		rule := &unix.LandlockPathBeneathAttr{Allowed_access: writeRights & rules.handled}
		m.fd.into(&rule.Parent_fd)
		m.step(l, unix.SYS_LANDLOCK_ADD_RULE, uintptr(rules.fd), unix.LANDLOCK_RULE_PATH_BENEATH, pointer(l, rule))
	}
}

func (v *View) clone(l *steps, m *mount, path string) {
	source := m.open(l, path)
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	m.fd = v.keep(m.step(l, unix.SYS_OPEN_TREE, 0, l.text(""), flags).with(0, source))
	m.step(l, unix.SYS_CLOSE).with(0, source)
}

func restrict(l *steps, m *mount, flags uintptr, attributes uint64) {
	change := &unix.MountAttr{Attr_set: attributes}
	m.step(l, unix.SYS_MOUNT_SETATTR, 0, l.text(""), unix.AT_EMPTY_PATH|flags, pointer(l, change), unsafe.Sizeof(*change)).with(0, m.fd)
}

func (v *View) attach(l *steps, m *mount) {
	if m.parent.isBlank() {
		// The way there is made relative to the blank, so never on the host.
		inside := m.Path[len(m.parent.Path)+1:]
		for i, r := range inside + "/" {
			trap, mode := uintptr(unix.SYS_MKDIRAT), uintptr(0o755)
			if i == len(inside) && !m.dir {
				trap, mode = unix.SYS_MKNODAT, unix.S_IFREG|0o644
			}
			if r == '/' {
				m.step(l, trap, 0, l.text(inside[:i]), mode).with(0, m.parent.fd).optional = true
			}
		}
	}
	target := m.open(l, m.Path)
	m.step(l, unix.SYS_MOVE_MOUNT, 0, l.text(""), 0, l.text(""), unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH).
		with(0, m.fd).with(2, target)
	m.step(l, unix.SYS_CLOSE).with(0, target)
}

func (m *mount) open(l *steps, path string) *step {
	return m.step(l, unix.SYS_OPENAT2, atCwd, l.text(path), pointer(l, noLinks()), unix.SizeofOpenHow)
}

func (m *mount) step(l *steps, trap uintptr, args ...uintptr) *step {
	return l.add(StepMount, trap, args...).on(m.Path)
}

func (v *View) keep(s *step) *step {
	v.opened = append(v.opened, s)
	return s
}

// finish closes what the child opened, and returns its root or -1.
func (v *View) finish() int {
	if v == nil {
		return -1
	}
	for _, s := range v.opened {
		if s.result > 0 {
			_ = unix.Close(s.result)
		}
	}
	if v.root.result <= 0 {
		return -1
	}
	return v.root.result
}
