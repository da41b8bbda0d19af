package confine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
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
//
// Its rules are the largest part of a launch. So another thread starts
// on them at once, and we take our share when there is nothing else left to do.
type Ruleset struct {
	fd     int
	rights probe.Rights
	begun  []spec.Grant // what BeginRuleset took on

	mu          sync.Mutex
	queued      [][]spec.Grant // that neither thread has looked at
	helping     bool
	own, helper granter
	helped      sync.WaitGroup
}

// BeginRuleset starts on the system's defaults, for a spec that is still being
// resolved. It returns nil if it cannot, and leaves the error to NewRuleset.
func BeginRuleset(h *probe.Host, s *spec.Spec) *Ruleset {
	r, err := emptyRuleset(handledRights(h, s))
	if err == nil {
		r.begun = s.Defaults()
		r.share(r.begun)
	}
	return r
}

// NewRuleset starts on the ruleset for a spec's rules. It goes on with begun,
// which may be nil, only if the spec has all that is in it.
func NewRuleset(h *probe.Host, s *spec.Spec, rules []spec.Grant, begun *Ruleset) (r *Ruleset, err error) {
	rights := handledRights(h, s)
	if rest, fits := begun.lacks(rights, rules); fits {
		r, rules = begun, rest
	} else if r, err = emptyRuleset(rights); err != nil {
		return nil, err
	} else if begun != nil {
		begun.Close()
		begun.Unpin()
	}
	// The filter depends on what the writable ones are. The run's own are few, and
	// the helper would have to grow its stack for them.
	atOnce := func(rule spec.Grant) bool { return rule.Access == spec.Write || rule.Origin == spec.Run }
	r.share(slices.DeleteFunc(slices.Clone(rules), atOnce))
	for _, rule := range rules {
		if atOnce(rule) {
			r.Add(rule)
		}
	}
	for _, path := range s.Network.Unix {
		if !strings.HasPrefix(path, "@") && rights.FS&ll.AccessFSResolveUnix != 0 {
			if err := r.own.grant(spec.Grant{Path: path, Origin: spec.User}, ll.AccessFSResolveUnix); !errors.Is(err, unix.ENOENT) {
				r.own.failure = cmp.Or(r.own.failure, err)
			}
		}
	}
	return r, nil
}

func emptyRuleset(rights probe.Rights) (*Ruleset, error) {
	fd, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: rights.FS, HandledAccessNet: rights.Net, Scoped: rights.Scope}, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot make a Landlock ruleset: %w", err)
	}
	r := &Ruleset{fd: fd, rights: rights}
	r.own.Ruleset, r.helper.Ruleset = r, r
	r.helper.writable = make([]beneath.Grant, 0, 8) // for the default devices
	return r, nil
}

// lacks returns the rules that were not begun, and whether all that were are among
// them, in the same order.
func (r *Ruleset) lacks(rights probe.Rights, rules []spec.Grant) (rest []spec.Grant, fits bool) {
	if r == nil || r.rights != rights {
		return nil, false
	}
	unmatched := r.begun
	for _, rule := range rules {
		if len(unmatched) > 0 && rule == unmatched[0] {
			unmatched = unmatched[1:]
		} else {
			rest = append(rest, rule)
		}
	}
	return rest, len(unmatched) == 0
}

// share queues rules for both threads.
func (r *Ruleset) share(rules []spec.Grant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queued = append(r.queued, rules); len(rules) > 0 && !r.helping {
		r.helping = true
		r.helped.Go(r.helper.takeShare)
	}
}

// take is the next rule for g, unless none is left or one has failed.
func (r *Ruleset) take(g *granter) (rule spec.Grant, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.queued) > 0 && len(r.queued[0]) == 0 {
		r.queued = r.queued[1:]
	}
	if len(r.queued) == 0 || g.failure != nil {
		r.helping = r.helping && g != &r.helper
		return rule, false
	}
	rule, r.queued[0] = r.queued[0][0], r.queued[0][1:]
	return rule, true
}

// Add adds more rules. If one fails, so does the start of a child.
func (r *Ruleset) Add(rules ...spec.Grant) {
	for _, rule := range rules {
		r.own.failure = cmp.Or(r.own.failure, r.own.grant(rule, rightsOf[rule.Access]))
	}
}

// AddStreams adds the rules for the command's descriptors.
func (r *Ruleset) AddStreams(fds []spec.PassFD) {
	for _, fd := range fds {
		r.grantStream(fd.From)
	}
}

// finish returns once all rules are in.
func (r *Ruleset) finish() error {
	r.own.takeShare()
	r.helped.Wait()
	return cmp.Or(r.own.failure, r.helper.failure)
}

// Writable waits for the rules, and returns what those that allow writing turned out to be.
func (r *Ruleset) Writable() []beneath.Grant {
	_ = r.finish()
	return slices.Concat(r.own.writable, r.helper.writable)
}

// Devices reports whether a rule reaches devices besides the default ones.
func (r *Ruleset) Devices() bool { return r.own.devices }

// handledRights is what Landlock refuses unless a rule allows it. TCP and UDP
// get no rule: the supervisor makes each connection.
func handledRights(h *probe.Host, s *spec.Spec) (r probe.Rights) {
	r.Add(h, probe.Files, probe.Truncation, probe.DeviceIoctls)
	if !s.Network.Share {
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
		r.own.writable = append(r.own.writable, beneath.Grant{Grant: spec.Grant{Access: spec.Device}, ID: beneath.IDOf(&st)})
	}
	_ = r.add(fd, &st, rights)
}

func (r *Ruleset) add(fd int, st *unix.Stat_t, rights uint64) error {
	if rights &= r.rights.FS; st.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	if rights == 0 {
		return nil
	}
	return ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
}

// Close frees the ruleset, once the child has entered it or never will.
func (r *Ruleset) Close() {
	r.mu.Lock()
	r.queued = nil
	r.mu.Unlock()
	if r.helped.Wait(); r.fd >= 0 {
		_ = unix.Close(r.fd)
		r.fd = -1
	}
}

// Pinned waits for the rules, and returns the user's that may last only until Unpin.
func (r *Ruleset) Pinned() []string {
	_ = r.finish()
	return slices.Concat(r.own.pinned, r.helper.pinned)
}

// Unpin closes the descriptors that the rules needed, once the command is gone.
func (r *Ruleset) Unpin() {
	wire.CloseAll(slices.Concat(r.own.pins, r.helper.pins))
	r.own.pins, r.helper.pins = nil, nil
}
