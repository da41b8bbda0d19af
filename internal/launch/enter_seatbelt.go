//go:build darwin || seatbelt

package launch

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// EnterWord is the first argument with which sandbox-exec runs this program.
const EnterWord = "enter-seatbelt"

// entry is the command that an entrant becomes.
type entry struct {
	Program spec.Program // none, for a rehearsal
	Env     []string
	Keep    []int // descriptors
	Stderr  int
	Inherit inheritance
	Limits  []spec.Rlimit
}

// inheritance is what a member takes from its joiner and not from the holder.
type inheritance struct {
	Ignored []unix.Signal
	Rlimits []spec.Rlimit
	Umask   *int // nil for our own
}

// keptSignals are those that the Go runtime leaves ignored. Of the others it
// keeps no record.
func keptSignals() []unix.Signal { return []unix.Signal{unix.SIGHUP, unix.SIGINT} }

func ignoredSignals() []unix.Signal {
	return slices.DeleteFunc(keptSignals(), func(sig unix.Signal) bool { return !signal.Ignored(sig) })
}

func bequest() inheritance {
	umask := unix.Umask(0o077)
	unix.Umask(umask)
	in := inheritance{Ignored: ignoredSignals(), Umask: &umask}
	// The runtime raises its own limit on descriptors, and puts it back before an
	// exec, even one that is bound to fail.
	_ = syscall.Exec("", nil, nil)
	for resource := range resources {
		in.Rlimits = append(in.Rlimits, spec.OwnRlimit(resource))
	}
	return in
}

func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find gosandbox itself: %w", err)
	}
	return filepath.EvalSymlinks(self)
}

// Enter runs inside the sandbox. It tells the supervisor so on the descriptor
// that control names, and becomes the command that it is sent. It returns only
// if there is none, or that failed.
func Enter(control string) error {
	fd, err := strconv.Atoi(control)
	if err != nil {
		return err
	}
	conn := &wire.Conn[spec.Problem, entry]{FD: fd}
	if err := conn.Send(new(spec.Problem)); err != nil {
		return err
	}
	e, err := conn.Receive()
	if err != nil {
		return err
	}
	if err := errors.Join(e.keepDescriptors(), e.inherit()); err != nil {
		return conn.Send(&spec.Problem{Cause: err.Error()})
	}
	if e.Program.Path == "" {
		return nil
	}
	err = syscall.Exec(e.Program.Path, e.Program.Args, e.Env)
	p := &spec.Problem{Cause: "cannot execute " + spec.Quote(e.Program.Path) + ": " + err.Error(), Status: spec.StatusNotExecutable}
	switch err {
	case unix.ENOENT:
		p.Status = spec.StatusNotFound
	case unix.EPERM:
		p.Remedy = "grant it and its interpreter with --ro; a set-uid program does not start in a sandbox"
	}
	return conn.Send(p)
}

// keepDescriptors has the exec close all but the command's. The supervisor cannot
// see to that: on macOS a descriptor is open to a fork before it can be marked.
func (e *entry) keepDescriptors() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return fmt.Errorf("cannot list the descriptors: %w", err)
	}
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && !slices.Contains(e.Keep, fd) {
			unix.CloseOnExec(fd)
		}
	}
	return errors.Join(err, dir.Close(), unix.Dup2(e.Stderr, unix.Stderr))
}

func (e *entry) inherit() error {
	for _, sig := range keptSignals() {
		signal.Notify(make(chan os.Signal, 1), sig) // the exec gives what is caught its default action
	}
	for _, sig := range e.Inherit.Ignored {
		signal.Ignore(sig)
	}
	if e.Inherit.Umask != nil {
		unix.Umask(*e.Inherit.Umask)
	}
	for _, l := range e.Inherit.Rlimits {
		// A joiner's limit may be above its holder's, which then stays.
		_ = unix.Setrlimit(l.Resource, l.Raw())
	}
	for _, l := range e.Limits {
		if err := unix.Setrlimit(l.Resource, l.Under(spec.OwnRlimit(l.Resource)).Raw()); err != nil {
			return fmt.Errorf("cannot set a resource limit: %w", err)
		}
	}
	return nil
}
