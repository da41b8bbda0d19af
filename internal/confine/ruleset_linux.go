package confine

import (
	"errors"
	"fmt"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

const (
	readRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	// No device nodes, and no sockets that others bound there.
	writeRights = readRights | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// The rights that a rule for anything but a directory may have.
	fileRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate |
		ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

var rightsOf = [...]uint64{
	spec.List:   ll.AccessFSReadDir,
	spec.Read:   readRights,
	spec.Device: ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev,
	spec.Write:  writeRights,
}

// Ruleset is a Landlock ruleset. It is made before the fork and entered after
// it, so the command sits in a domain that we are not in.
type Ruleset struct {
	// Writable is what the rules that allow writing turned out to be.
	Writable []beneath.Grant
	// Devices is set if a rule reaches devices besides the default ones.
	Devices bool

	fd      int
	handled uint64
	pins    []int
}

// NewRuleset makes the ruleset for a spec's rules and the descriptors that the
// command gets.
func NewRuleset(h *probe.Host, s *spec.Spec, rules []spec.Grant, fds []spec.PassFD) (*Ruleset, error) {
	rights := handledRights(h, s)
	fd, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: rights.FS, HandledAccessNet: rights.Net, Scoped: rights.Scope}, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot make a Landlock ruleset: %w", err)
	}
	r := &Ruleset{fd: fd, handled: rights.FS}
	if err := r.fill(rules, s.Network.Unix, fds); err != nil {
		r.Close()
		r.Unpin()
		return nil, err
	}
	return r, nil
}

// handledRights is what Landlock refuses unless a rule allows it. TCP and UDP
// get no rule: the supervisor makes each connection.
func handledRights(h *probe.Host, s *spec.Spec) (r probe.Rights) {
	r.Add(h, probe.Files, probe.Truncation, probe.DeviceIoctls)
	if !s.Network.Share && s.Waived&spec.GuaranteeNetwork == 0 {
		r.Add(h, probe.TCP, probe.UDP)
	}
	if s.Waived&spec.GuaranteeSockets == 0 {
		r.Add(h, probe.AbstractSockets, probe.NamedSockets)
	}
	if s.Waived&spec.GuaranteeProcesses == 0 {
		r.Add(h, probe.Signals)
	}
	return r
}

func (r *Ruleset) fill(rules []spec.Grant, sockets []string, fds []spec.PassFD) error {
	for _, g := range rules {
		if err := r.grant(g, rightsOf[g.Access]); err != nil {
			return err
		}
	}
	for _, path := range sockets {
		if !strings.HasPrefix(path, "@") && r.handled&ll.AccessFSResolveUnix != 0 {
			if err := r.grant(spec.Grant{Path: path, Origin: spec.User}, ll.AccessFSResolveUnix); err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
	}
	for _, fd := range fds {
		r.grantStream(fd.From)
	}
	return nil
}

func (r *Ruleset) grant(g spec.Grant, rights uint64) error {
	var fd int
	var err error
	if g.Origin == spec.System {
		if fd, err = unix.Open(g.Path, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
			return nil // not on this host
		}
	} else if fd, err = openCanonical(g.Path); err != nil {
		return fmt.Errorf("cannot grant %s: %w", spec.Quote(g.Path), err)
	}
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil {
		err = r.add(fd, &st, rights)
	}
	r.release(fd, &st)
	if err != nil {
		return fmt.Errorf("cannot grant %s: %w", spec.Quote(g.Path), err)
	}
	if g.Access == spec.Write || g.Access == spec.Device {
		r.Writable = append(r.Writable, beneath.Grant{Grant: g, ID: beneath.IDOf(&st)})
	}
	if g.Access == spec.Write && (g.Path == "/" || strings.HasPrefix(g.Path+"/", "/dev/") || isDevice(&st)) {
		r.Devices = true
	}
	return nil
}

// release closes a rule's descriptor, unless the file system forgets an inode,
// and with it the rule, as soon as nobody holds it.
func (r *Ruleset) release(fd int, st *unix.Stat_t) {
	var fs unix.Statfs_t
	if unix.Major(st.Dev) == 0 && unix.Fstatfs(fd, &fs) == nil && probe.ForgetsInodes(&fs) {
		r.pins = append(r.pins, fd)
		return
	}
	_ = unix.Close(fd)
}

// grantStream lets /dev/stdout and its like be opened with the access that the
// descriptor has. Pipes and sockets take no rule, and need none.
func (r *Ruleset) grantStream(fd int) {
	var st unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_PATH != 0 || unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return
	}
	var rights uint64
	if mode := flags & unix.O_ACCMODE; mode == unix.O_RDONLY || mode == unix.O_RDWR {
		rights |= ll.AccessFSReadFile
	}
	if mode := flags & unix.O_ACCMODE; mode == unix.O_WRONLY || mode == unix.O_RDWR {
		rights |= ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
		r.Writable = append(r.Writable, beneath.Grant{Grant: spec.Grant{Access: spec.Device}, ID: beneath.IDOf(&st)})
	}
	_ = r.add(fd, &st, rights)
}

func (r *Ruleset) add(fd int, st *unix.Stat_t, rights uint64) error {
	if rights &= r.handled; st.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	if rights == 0 {
		return nil
	}
	return ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
}

func isDevice(st *unix.Stat_t) bool {
	return st.Mode&unix.S_IFMT == unix.S_IFCHR || st.Mode&unix.S_IFMT == unix.S_IFBLK
}

// Close frees the ruleset once the child has entered it.
func (r *Ruleset) Close() { _ = unix.Close(r.fd) }

// Unpin closes the descriptors that the rules needed, once the command is gone.
func (r *Ruleset) Unpin() {
	for _, fd := range r.pins {
		_ = unix.Close(fd)
	}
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
