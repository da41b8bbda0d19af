package confine

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// step is one raw system call. The child of a fork can run no Go code, so Go
// prepares a list of these and a few lines of assembly run it.
type step struct {
	trap     uintptr
	args     [6]uintptr
	result   int // what the call returned; a negative errno if it failed
	optional bool
	feeds    *feed
	next     *step
	child    *step // of a clone: what the new process runs, before it exits

	name string
	item string
}

// feed is a place that receives a step's result, for a later step to use.
type feed struct {
	to   *int32
	next *feed
}

// runSteps runs a list up to its first failure. A child shares our memory, and
// never touches the stack.
func runSteps(first *step)

// steps builds a list.
type steps struct {
	first, last *step
	spare       []step
	pinned      []unsafe.Pointer // what the arguments point to
}

func (l *steps) add(name string, trap uintptr, args ...uintptr) *step {
	if len(l.spare) == 0 {
		l.spare = make([]step, 32)
	}
	s := &l.spare[0]
	l.spare = l.spare[1:]
	s.name, s.trap = name, trap
	copy(s.args[:], args)
	if l.last == nil {
		l.first = s
	} else {
		l.last.next = s
	}
	l.last = s
	return s
}

// on names the item that a step works on, for its error.
func (s *step) on(item string) *step {
	s.item = item
	return s
}

// with makes argument i the result of an earlier step.
func (s *step) with(i int, earlier *step) *step {
	earlier.into((*int32)(unsafe.Pointer(&s.args[i]))) // both architectures are little-endian
	return s
}

func (s *step) into(place *int32) { s.feeds = &feed{place, s.feeds} }

// pointer makes p an argument, and keeps what it points to alive.
func pointer[T comparable](l *steps, p *T) uintptr {
	l.pinned = append(l.pinned, unsafe.Pointer(p))
	return uintptr(unsafe.Pointer(p))
}

// text makes s an argument. The spec has refused strings that hold a NUL.
func (l *steps) text(s string) uintptr { return pointer(l, &append([]byte(s), 0)[0]) }

// texts makes a vector of strings an argument, in two allocations.
func (l *steps) texts(all []string) uintptr {
	size := len(all)
	for _, s := range all {
		size += len(s)
	}
	block, vector := make([]byte, size), make([]*byte, len(all)+1)
	for i, s := range all {
		vector[i] = &block[0]
		block = block[copy(block, s)+1:]
	}
	return pointer(l, &vector[0])
}

// maskSignals sets the thread's mask, and stores what it was unless old is nil.
func (l *steps) maskSignals(mask, old *unix.Sigset_t) {
	l.add("mask signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, pointer(l, mask), pointer(l, old), sigsetSize)
}

var allSignals = unix.Sigset_t{Val: [16]uint64{^uint64(0)}}

// cloneArgs is the start of struct clone_args.
type cloneArgs struct{ flags, _, _, _, exitSignal, _, _, _ uint64 }

// fork runs the list in a child that has none of our signal handlers, and returns
// once that has reached its exec or has exited. The child starts with all signals
// blocked; *mask is what was blocked before.
func (l *steps) fork(exitSignal unix.Signal, mask *unix.Sigset_t) (pid int, err error) {
	const sharing = unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_FILES
	args := &cloneArgs{flags: sharing | unix.CLONE_CLEAR_SIGHAND, exitSignal: uint64(exitSignal)}
	pid, err = l.forkBy(mask, unix.SYS_CLONE3, pointer(l, args), unsafe.Sizeof(*args))
	if pid == 0 && (errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM)) { // a filter cannot judge clone3
		rest := l.first
		l.first, l.last = nil, nil
		Inheritance{}.resetSignals(l)
		l.last.next = rest
		pid, err = l.forkBy(mask, unix.SYS_CLONE, sharing|uintptr(exitSignal))
	}
	return pid, err
}

func (l *steps) forkBy(mask *unix.Sigset_t, trap uintptr, args ...uintptr) (pid int, err error) {
	own := steps{spare: make([]step, 3)}
	own.maskSignals(&allSignals, mask)
	clone := own.add("fork", trap, args...)
	clone.child, clone.optional = l.first, true // the mask comes back either way
	own.maskSignals(mask, nil)
	if err := own.run(); err != nil {
		return 0, err
	}
	if clone.result < 0 {
		return 0, clone.failure()
	}
	return clone.result, l.failure()
}

// run runs the list on this thread.
func (l *steps) run() error {
	runSteps(l.first)
	return l.failure()
}

// failure is that of the step which ended the list, once that has run.
func (l *steps) failure() error {
	defer runtime.KeepAlive(l)
	for s := l.first; s != nil; s = s.next {
		if s.result < 0 && !s.optional {
			return s.failure()
		}
	}
	return nil
}

func (s *step) failure() error { return &StepError{s.name, s.item, unix.Errno(-s.result)} }

// StepError says which step between fork and exec failed.
type StepError struct {
	Step  string
	Item  string
	Errno unix.Errno
}

// The steps whose failures callers explain.
const (
	StepNamespace = "make a mount namespace"
	StepMount     = "mount"
	StepLandlock  = "enter the Landlock domain"
	StepFilter    = "load the seccomp filter"
	StepExec      = "execute"
)

func (e *StepError) Error() string {
	if e.Item == "" {
		return "cannot " + e.Step + ": " + e.Errno.Error()
	}
	return "cannot " + e.Step + " " + spec.Quote(e.Item) + ": " + e.Errno.Error()
}

func (e *StepError) Unwrap() error { return e.Errno }
