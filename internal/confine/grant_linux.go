package confine

import (
	"fmt"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// granter turns paths into rules, on one thread.
type granter struct {
	*Ruleset
	failure  error
	writable []beneath.Grant
	devices  bool
	pins     []int    // must stay open for the rules to hold
	pinned   []string // the user's rules among them

	path    [64]byte
	device  uint64 // of the last file, and whether its file system needs pins
	forgets bool
}

func (g *granter) takeShare() {
	for rule, found := g.take(g); found; rule, found = g.take(g) {
		g.failure = g.grant(rule, rightsOf[rule.Access])
	}
}

func (g *granter) grant(rule spec.Grant, rights uint64) error {
	fd, err := g.open(rule)
	if err != nil && rule.Origin == spec.System && err != unix.EMFILE && err != unix.ENFILE && err != unix.ENOMEM {
		return nil // not on this host
	}
	var st unix.Stat_t
	if err == nil {
		if err = unix.Fstat(fd, &st); err == nil {
			err = g.add(fd, &st, rights)
		}
		g.release(fd, rule, &st)
	}
	if err != nil {
		return fmt.Errorf("cannot grant %s: %w", spec.Quote(rule.Path), err)
	}
	if rule.Access == spec.Write || rule.Access == spec.Device {
		g.writable = append(g.writable, beneath.Grant{Grant: rule, ID: beneath.IDOf(&st)})
	}
	if kind := st.Mode & unix.S_IFMT; rule.Access == spec.Write {
		g.devices = g.devices || rule.Path == "/" || spec.Within(rule.Path, "/dev") || kind == unix.S_IFCHR || kind == unix.S_IFBLK
	}
	return nil
}

// release lets go of a rule's descriptor, unless the rule would go with it.
func (g *granter) release(fd int, rule spec.Grant, st *unix.Stat_t) {
	if st.Dev != g.device {
		var fs unix.Statfs_t
		g.device, g.forgets = st.Dev, unix.Major(st.Dev) == 0 && unix.Fstatfs(fd, &fs) == nil && probe.ForgetsInodes(&fs)
	}
	if !g.forgets {
		_ = unix.Close(fd)
		return
	}
	if g.pins = append(g.pins, fd); rule.Origin == spec.User {
		g.pinned = append(g.pinned, rule.Path)
	}
}

// open follows links only in the system's paths. For those it allocates nothing,
// as each new page of heap or stack costs about as much as a rule.
func (g *granter) open(rule spec.Grant) (int, error) {
	if rule.Origin != spec.System {
		return openCanonical(rule.Path)
	}
	path := append(append(g.path[:0], rule.Path...), 0)
	fd, _, errno := unix.Syscall(unix.SYS_OPENAT, atCwd, uintptr(unsafe.Pointer(&path[0])), unix.O_PATH|unix.O_CLOEXEC)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// openCanonical opens a path that had no link in it when the spec was resolved.
// One that has now was swapped in, perhaps by another run.
func openCanonical(path string) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, noLinks())
	if err != unix.ENOSYS && err != unix.EPERM {
		return fd, err
	}
	// Inside a sandbox there is no openat2.
	fd, err = unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		dir := fd
		fd, err = unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		_ = unix.Close(dir)
	}
	var st unix.Stat_t
	if err == nil && unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
		_ = unix.Close(fd)
		return -1, unix.ELOOP
	}
	return fd, err
}

func noLinks() *unix.OpenHow {
	return &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
}
