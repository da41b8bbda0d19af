package confine

import (
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"gosandbox/internal/spec"

	"golang.org/x/sys/unix"
)

// Inheritance is what a command would have had from its caller, had the Go
// runtime, or a call's holder, not stood between them.
type Inheritance struct {
	Ignored uint64 // bit n-1 is signal n
	Rlimits []spec.Rlimit
	Umask   *int // nil for our own
}

func (l *steps) setRlimit(r spec.Rlimit) *step {
	return l.add("set a resource limit", unix.SYS_PRLIMIT64, 0, uintptr(r.Resource), pointer(l, r.Raw()))
}

var inherited struct {
	once sync.Once
	Inheritance
}

// Inherited is what this process was started with. Call it before catching any
// signal.
func Inherited() Inheritance {
	inherited.once.Do(func() {
		inherited.Ignored = ignoredAtStart()
		raised := spec.OwnRlimit(unix.RLIMIT_NOFILE)
		// The runtime raises its own limit on descriptors, and puts it back
		// before an exec, even one that is bound to fail.
		_ = syscall.Exec("", nil, nil)
		if original := spec.OwnRlimit(unix.RLIMIT_NOFILE); original != raised {
			_ = unix.Setrlimit(unix.RLIMIT_NOFILE, raised.Raw())
			inherited.Rlimits = []spec.Rlimit{original}
		}
	})
	return inherited.Inheritance
}

// Portable is Inherited, and what else a child of another process would miss.
func Portable() Inheritance {
	in := Inherited()
	umask := unix.Umask(0o077)
	unix.Umask(umask)
	in.Umask = &umask
	for resource := range unix.RLIMIT_RTTIME + 1 {
		restored := len(in.Rlimits) > 0 && in.Rlimits[0].Resource == resource
		if resource != unix.RLIMIT_LOCKS && !restored {
			in.Rlimits = append(in.Rlimits, spec.OwnRlimit(resource))
		}
	}
	return in
}

// Ignores reports whether sig was ignored.
func (in Inheritance) Ignores(sig unix.Signal) bool { return in.Ignored&(1<<(sig-1)) != 0 }

// sigaction is the kernel's struct, which is alike on both architectures.
type sigaction struct{ handler, flags, restorer, mask uintptr }

const (
	lastSignal = 64
	sigsetSize = 8
	sigIgnore  = 1
)

// resetSignals removes our handlers, which must not run in the child.
// In place, other threads can take a signal meanwhile, so an ignored one stays so.
func (in Inheritance) resetSignals(l *steps) {
	for sig := range settable {
		dispose(l, sig, in.Ignores(sig))
	}
}

// ignoreSignals ignores what the caller did, and nothing that only we do.
func (in Inheritance) ignoreSignals(l *steps) {
	own := Inherited()
	for sig := range settable {
		if in.Ignores(sig) || own.Ignores(sig) {
			dispose(l, sig, in.Ignores(sig))
		}
	}
}

// settable yields the signals that have an action, but for the terminal's stops.
func settable(yield func(unix.Signal) bool) {
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		if sig != unix.SIGKILL && sig != unix.SIGSTOP && !slices.Contains(terminalStops[:], sig) && !yield(sig) {
			return
		}
	}
}

// terminalStops are sent to whole groups. One that stopped the child before its
// exec would hold us up in the fork, so those that are pending by then are dropped.
var terminalStops = [...]unix.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU}

var byDefault, ignored = sigaction{}, sigaction{handler: sigIgnore}

func dispose(l *steps, sig unix.Signal, ignore bool) {
	action := &byDefault
	if ignore {
		action = &ignored
	}
	l.add("reset signals", unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(action)), 0, sigsetSize)
}

func (in Inheritance) restore(l *steps, mask *unix.Sigset_t) {
	for _, limit := range in.Rlimits {
		// A joiner's limit may be above its holder's, which then stays.
		l.setRlimit(limit).optional = true
	}
	if in.Umask != nil {
		l.add("set the umask", unix.SYS_UMASK, uintptr(*in.Umask))
	}
	for _, sig := range terminalStops {
		dispose(l, sig, true)
	}
	l.maskSignals(mask, nil)
	for _, sig := range terminalStops {
		dispose(l, sig, in.Ignores(sig))
	}
}
