package confine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// handle is a descriptor that a step opens. Each is closed as soon as it has
// served, since growing a shared table makes the kernel wait for milliseconds.
type handle struct {
	*step
	closing *step
}

// notRun is a result that close never gives.
const notRun = 1

func (h *handle) isOpen() bool {
	return h.result > 0 && (h.closing == nil || h.closing.result == notRun)
}

// viewSteps adds the steps that make a view.
type viewSteps struct {
	*View
	*steps
	rules      *Ruleset
	name, item string // for the error of a step that fails
}

func (v *View) build(l *steps, rules *Ruleset) {
	if v == nil {
		return
	}
	b := &viewSteps{View: v, steps: l, rules: rules, name: StepNamespace}
	b.unshare()
	v.root = b.copyOf("/")
	b.attach(v.root, nil, "/")
	b.name = StepMount
	for _, m := range v.top.children {
		b.mount(m, v.root)
	}
	b.pin() // last, as it covers the sources
	b.name, b.item = StepNamespace, ""
	b.callOn(v.root, unix.SYS_FCHDIR)
	b.call(unix.SYS_CHROOT, l.text("."))
}

func (b *viewSteps) unshare() {
	if !b.needsNS {
		b.call(unix.SYS_UNSHARE, unix.CLONE_NEWNS)
	} else {
		b.call(unix.SYS_UNSHARE, unix.CLONE_NEWNS|unix.CLONE_NEWUSER)
		// The maps of a process that is not dumpable belong to root.
		b.call(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 1)
		for _, file := range [][2]string{
			{"setgroups", "deny"},
			{"uid_map", fmt.Sprintf("%d %[1]d 1", unix.Geteuid())},
			{"gid_map", fmt.Sprintf("%d %[1]d 1", unix.Getegid())},
		} {
			fd := b.hold(b.call(unix.SYS_OPENAT, atCwd, b.text("/proc/self/"+file[0]), unix.O_WRONLY|unix.O_CLOEXEC))
			b.callOn(fd, unix.SYS_WRITE, b.text(file[1]), uintptr(len(file[1])))
			b.close(fd)
		}
	}
	b.call(unix.SYS_MOUNT, 0, b.text("/"), 0, unix.MS_REC|unix.MS_PRIVATE)
}

// mount puts m, and the mounts inside it, in their places in its parent.
func (b *viewSteps) mount(m *mount, parent *handle) {
	b.item = m.Path
	inside := strings.TrimPrefix(m.Path[len(m.parent.Path):], "/")
	if m.parent.isBlank() {
		b.makePlace(m, parent, inside)
	}
	switch {
	case m.Access == spec.List:
		return
	case m.Access == spec.Deny && m.dir && len(m.children) == 0:
		b.coverEmpty(parent, inside)
		return
	}
	tree := b.source(m)
	b.attach(tree, parent, inside)
	for _, child := range m.children {
		b.mount(child, tree)
	}
	if b.item = m.Path; m.Access == spec.Deny && m.dir {
		b.restrict(tree, 0, unix.MOUNT_ATTR_RDONLY)
	}
	b.close(tree)
}

// makePlace works relative to the blank, so never on the host.
func (b *viewSteps) makePlace(m *mount, blank *handle, inside string) {
	for i := range len(inside) {
		if inside[i] == '/' {
			b.callOn(blank, unix.SYS_MKDIRAT, b.text(inside[:i]), 0o755).optional = true // a sibling may have
		}
	}
	switch {
	case m.Access == spec.List:
		b.call(unix.SYS_SYMLINKAT, b.text(m.target), 0, b.text(inside)).with(1, blank.step)
	case m.dir:
		b.callOn(blank, unix.SYS_MKDIRAT, b.text(inside), 0o755)
	default:
		b.callOn(blank, unix.SYS_MKNODAT, b.text(inside), unix.S_IFREG|0o644)
	}
}

// source makes what is to be mounted at m.
func (b *viewSteps) source(m *mount) (tree *handle) {
	switch {
	case m.Access == spec.Tmpfs:
		tree = b.blank("755")
		rule := &unix.LandlockPathBeneathAttr{Allowed_access: writeRights & b.rules.rights.FS}
		tree.into(&rule.Parent_fd)
		b.call(unix.SYS_LANDLOCK_ADD_RULE, uintptr(b.rules.fd), unix.LANDLOCK_RULE_PATH_BENEATH, pointer(b.steps, rule))
	case m.isBlank():
		tree = b.blank("311") // to be passed through; it ends up read-only
	case m.Access == spec.Deny:
		// Not even root can open a device on a mount that allows none.
		tree = b.copyOf("/dev/null")
		b.restrict(tree, 0, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	case m.Access == spec.Read:
		// A read-only mount alone would leave its devices writable.
		tree = b.copyOf(m.Path)
		b.restrict(tree, unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	case m.Access == spec.Device:
		tree = b.copyOf(m.Path)
		b.restrict(tree, 0, unix.MOUNT_ATTR_RDONLY)
	default:
		tree = b.copyOf(m.Path)
	}
	return tree
}

// pin keeps the carve-outs at their names. A directory cannot be renamed while
// it is a mount point anywhere in the namespace, so a mount in the tree beneath
// will do, and puts no boundary in the way of the command's own renames.
func (b *viewSteps) pin() {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(b.movable(b.rules.Writable())))) {
		b.item = dir
		b.coverEmpty(nil, dir)
	}
}

func (b *viewSteps) coverEmpty(from *handle, path string) {
	if b.empty == nil {
		b.empty = b.blank("0")
		b.restrict(b.empty, 0, unix.MOUNT_ATTR_RDONLY)
		b.attach(b.empty, from, path)
		return
	}
	tree := b.clone(b.empty)
	b.attach(tree, from, path)
	b.close(tree)
}

func (b *viewSteps) blank(mode string) *handle {
	fs := b.hold(b.call(unix.SYS_FSOPEN, b.text("tmpfs"), unix.FSOPEN_CLOEXEC))
	b.callOn(fs, unix.SYS_FSCONFIG, unix.FSCONFIG_SET_STRING, b.text("mode"), b.text(mode))
	b.callOn(fs, unix.SYS_FSCONFIG, unix.FSCONFIG_CMD_CREATE)
	tree := b.hold(b.callOn(fs, unix.SYS_FSMOUNT, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV))
	b.close(fs)
	return tree
}

// copyOf copies the host's tree at path.
func (b *viewSteps) copyOf(path string) *handle {
	source := b.open(nil, path)
	defer b.close(source)
	return b.clone(source)
}

func (b *viewSteps) clone(source *handle) *handle {
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	return b.hold(b.callOn(source, unix.SYS_OPEN_TREE, b.text(""), flags))
}

func (b *viewSteps) restrict(tree *handle, flags uintptr, attributes uint64) {
	change := &unix.MountAttr{Attr_set: attributes}
	b.callOn(tree, unix.SYS_MOUNT_SETATTR, b.text(""), unix.AT_EMPTY_PATH|flags, pointer(b.steps, change), unsafe.Sizeof(*change))
}

func (b *viewSteps) attach(tree, from *handle, path string) {
	target := b.open(from, path)
	b.callOn(tree, unix.SYS_MOVE_MOUNT, b.text(""), 0, b.text(""), unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH).with(2, target.step)
	b.close(target)
}

// open starts at from, or in the host's tree if that is nil.
func (b *viewSteps) open(from *handle, path string) *handle {
	s := b.call(unix.SYS_OPENAT2, atCwd, b.text(path), pointer(b.steps, noLinks()), unix.SizeofOpenHow)
	if from != nil {
		s.with(0, from.step)
	}
	return b.hold(s)
}

func (b *viewSteps) call(trap uintptr, args ...uintptr) *step {
	return b.steps.add(b.name, trap, args...).on(b.item)
}

// callOn makes a call whose first argument is h.
func (b *viewSteps) callOn(h *handle, trap uintptr, rest ...uintptr) *step {
	s := b.call(trap).with(0, h.step)
	copy(s.args[1:], rest)
	return s
}

func (b *viewSteps) hold(s *step) *handle {
	h := &handle{step: s}
	b.opened = append(b.opened, h)
	return h
}

func (b *viewSteps) close(h *handle) {
	h.closing = b.callOn(h, unix.SYS_CLOSE)
	h.closing.result = notRun
}
