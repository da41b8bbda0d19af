//go:build darwin || seatbelt

package launch

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/group"
	"gosandbox/internal/spec"
)

// joinRun has no run to join: inside one, no further profile can be applied.
func joinRun(Joiner) (Result, error) {
	return Result{}, &spec.Problem{
		Cause:  "there is no call to join: " + spec.CallVar + " is not set, and on macOS a run cannot be joined",
		Remedy: "start the caller with gosandbox call-hold -- DRIVER, or name a call with --call HANDLE",
	}
}

// vet sees that a member could start.
func (h *holder) vet() error { return h.rehearse() }

// startDriver puts the driver in a set of its own, which is never killed.
func (h *holder) startDriver(program spec.Program, env []string, stopped func(unix.Signal)) (*group.Child, error) {
	child, err := h.reaper.NewSet(nil).Start(func() (int, error) {
		return syscall.ForkExec(program.Path, program.Args, &syscall.ProcAttr{
			Dir: h.Spec.Dir, Env: env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true},
		})
	}, stopped)
	if err != nil {
		return nil, &spec.Problem{Cause: "cannot execute " + spec.Quote(program.Path) + ": " + err.Error(), Status: spec.StatusNotExecutable}
	}
	return child, nil
}

// door is where joiners find a holder: a socket in its vault, whose path the
// handle spells. Each side checks the other's user.
type door struct {
	fd           int
	path, handle string
}

const (
	handlePrefix = "gosandbox-"
	doorName     = "call"
)

func openDoor(c *call) (d *door, err error) {
	if c.vault, err = c.newVault(); err != nil {
		return nil, err
	}
	c.Spec.Grants = append(c.Spec.Grants, spec.Grant{Path: c.vault.Tmp, Access: spec.Deny, Origin: spec.User})
	d = &door{path: filepath.Join(c.vault.Tmp, doorName), handle: handlePrefix + base64.RawURLEncoding.EncodeToString([]byte(c.vault.Tmp))}
	if d.fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0); err == nil {
		unix.CloseOnExec(d.fd)
		err = errors.Join(unix.Bind(d.fd, &unix.SockaddrUnix{Name: d.path}), unix.Listen(d.fd, unix.SOMAXCONN))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the call: %w", err)
	}
	return d, nil
}

// serve lasts as long as the process: on macOS nothing interrupts an accept.
func (d *door) serve(admit func(fd int)) {
	for {
		switch fd, _, err := unix.Accept(d.fd); {
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until a member ends
		case sameUser(fd):
			go admit(fd)
		default:
			go turnAway(fd, errors.New("cannot join the call: it is another user's"))
		}
	}
}

func (d *door) close() { _ = os.Remove(d.path) } // or it goes with the vault

// knock connects to a call's holder.
func knock(handle string) (int, error) {
	word, ours := strings.CutPrefix(handle, handlePrefix)
	vault, err := base64.RawURLEncoding.DecodeString(word)
	if !ours || err != nil || !filepath.IsAbs(string(vault)) {
		return -1, &spec.Problem{Cause: spec.Quote(handle) + " is not the handle of a call", Remedy: "use the word that gosandbox call-hold printed"}
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	for again := err == nil; again; again = err == unix.EINTR {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: filepath.Join(string(vault), doorName)})
	}
	if err == nil && !sameUser(fd) {
		err = unix.EACCES
	}
	if err != nil {
		return -1, noCall(err)
	}
	return fd, nil
}
