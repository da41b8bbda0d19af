//go:build !seatbelt

package launch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/confine"
	"gosandbox/internal/group"
	"gosandbox/internal/spec"
)

// inheritance is what a member takes from its joiner and not from the holder.
type inheritance = confine.Inheritance

func bequest() inheritance { return confine.Portable() }

// joinRun joins the run that we are inside.
func joinRun(j Joiner) (Result, error) {
	s, err := newSupervisor()
	if err != nil || s.enclosing == nil {
		return Result{}, &spec.Problem{
			Cause:  "there is no call to join: " + spec.CallVar + " is not set, and this is not inside a run",
			Remedy: "start the caller with gosandbox call-hold -- DRIVER, or name a call with --call HANDLE",
		}
	}
	c := &call{Request: Request{Caller: j.Caller, Say: j.Say}, joined: true, tmp: s.enclosing.Tmp, home: s.enclosing.Home}
	if c.Spec, err = s.enclosing.Spec.Narrow(j.Args, j.Caller); err != nil {
		return Result{}, err
	}
	if c.Spec.DryRun != spec.NoDryRun {
		return Result{}, j.DryRun(c.Spec)
	}
	return s.run(c)
}

// vet makes a holder's tree, having seen that a member could start.
func (h *holder) vet() error {
	if err := h.fitEnclosing(); err != nil {
		return err
	}
	if err := h.rehearse(); err != nil {
		return err
	}
	return h.plant(nil)
}

func (h *holder) startDriver(program spec.Program, env []string, stopped func(unix.Signal)) (*group.Child, error) {
	driver := confine.Child{Program: program, Env: env, Dir: h.Spec.Dir, Inherit: confine.Inherited(), Group: confine.Group{Lead: true}}
	start := func() (int, error) {
		started, err := driver.Start()
		return started.Pid, err
	}
	child, err := h.reaper.Start(start, stopped)
	if failed, ok := errors.AsType[*confine.StepError](err); ok && failed.Step != confine.StepExec && failed.Errno == unix.EPERM {
		driver.Group.Lead = false // we are in a member, or under --lock-group
		child, err = h.reaper.Start(start, stopped)
	}
	if failed, ok := errors.AsType[*confine.StepError](err); ok && failed.Step == confine.StepExec {
		err = &spec.Problem{Cause: failed.Error(), Status: spec.StatusNotExecutable}
	}
	return child, err
}

// door is where joiners find a holder: an abstract socket, which no command can
// replace and which goes with the holder. Each side checks the other's user.
type door struct {
	fd     int
	handle string
	own    standing
}

const handlePrefix = "gosandbox-"

func openDoor(*call) (*door, error) {
	d := &door{handle: fmt.Sprintf("%s%016x%016x", handlePrefix, rand.Uint64(), rand.Uint64())}
	var err error
	if d.own, err = standingOf("thread-self"); err == nil {
		d.fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	}
	if err == nil {
		err = errors.Join(passCredentials(d.fd, 1), unix.Bind(d.fd, &unix.SockaddrUnix{Name: "@" + d.handle}), unix.Listen(d.fd, unix.SOMAXCONN))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the call: %w", err)
	}
	return d, nil
}

func (d *door) serve(admit func(fd int)) {
	for {
		switch fd, _, err := unix.Accept4(d.fd, unix.SOCK_CLOEXEC); {
		case err == unix.EINVAL: // closed
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until a member ends
		case sameUser(fd):
			go func() {
				if err := d.own.admits(fd); err != nil {
					turnAway(fd, err)
				} else {
					admit(fd)
				}
			}()
		default:
			_ = unix.Close(fd)
		}
	}
}

func (d *door) close() { _ = unix.Shutdown(d.fd, unix.SHUT_RDWR) }

func sameUser(fd int) bool {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == unix.Geteuid()
}

// knock connects to a call's holder.
func knock(handle string) (int, error) {
	if !strings.HasPrefix(handle, handlePrefix) || len(handle) != len(handlePrefix)+32 {
		return -1, &spec.Problem{Cause: spec.Quote(handle) + " is not the handle of a call", Remedy: "use the word that gosandbox call-hold printed"}
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	for again := err == nil; again; again = err == unix.EINTR {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: "@" + handle})
	}
	if err == nil && !sameUser(fd) {
		err = unix.EACCES
	}
	if err != nil {
		return -1, noCall(err)
	}
	return fd, nil
}
