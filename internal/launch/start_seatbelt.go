//go:build darwin || seatbelt

package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gosandbox/internal/darwin"
	"gosandbox/internal/group"
	"gosandbox/internal/scratch"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// longestInline is the longest profile that goes in an argument. The parameters
// share the megabyte that macOS allows, and the command's arguments do not.
const longestInline = 64 << 10

// spawn starts a command in two steps. sandbox-exec applies the profile and runs
// this program again, which is sent the command and becomes it. So a failure of
// sandbox-exec is never taken for the command's exit status, and sandbox-exec
// sees nothing of the command's environment.
func (c *call) spawn(cmd command, stopped func(unix.Signal)) (*group.Child, error) {
	profile, err := c.profile(cmd.fds)
	if err != nil {
		return nil, err
	}
	args, remove, err := c.profileArgs(profile)
	if err != nil {
		return nil, fmt.Errorf("cannot write the profile: %w", err)
	}
	in, err := c.enter(append(args, profile.Args()...), cmd.fds, stopped)
	remove() // it has been read, and the command has not started
	if err != nil {
		return nil, err
	}
	defer in.conn.Close()
	if err := in.conn.Send(c.entry(cmd, in.stderr)); err != nil {
		return nil, fmt.Errorf("cannot hand the command over: %w", err)
	}
	switch failure, err := in.conn.Receive(); {
	case err == nil:
		return nil, failure
	case !errors.Is(err, io.EOF): // which the exec causes
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	return in.child, nil
}

// rehearse applies the call's profile to a process that then runs nothing.
func (c *call) rehearse() error {
	bare := *c.Spec
	bare.Program, bare.PassFDs, bare.StatusFD = spec.Program{}, nil, -1
	trial := &call{Request: Request{Spec: &bare, Caller: c.Caller}, supervisor: c.supervisor, tmp: c.tmp, home: c.home}
	if err := trial.plan(); err != nil {
		return err
	}
	defer trial.tree.End()
	_, err := trial.start(c.ownCommand(trial.Request), func(unix.Signal) {})
	c.gate = trial.gate
	return err
}

func (c *call) profile(fds []spec.PassFD) (*darwin.Profile, error) {
	run := darwin.Run{Tools: darwin.Tools(), Private: slices.DeleteFunc([]string{c.tmp, c.home}, func(dir string) bool { return dir == "" })}
	for _, fd := range fds {
		if terminal := darwin.Terminal(fd.From); terminal != "" {
			run.Terminals = append(run.Terminals, terminal)
		}
	}
	if c.proxy != nil {
		run.ProxyPort = c.proxy.Port()
	}
	self, err := ownPath()
	if err != nil {
		return nil, err
	}
	s := *c.Spec
	s.Grants = append(slices.Clip(s.Grants), spec.Grant{Path: self, Access: spec.Read, Origin: spec.Run})
	darwin.Respell(&s)
	return darwin.Generate(&s, run)
}

// profileArgs gives sandbox-exec the profile's text, if need be in a file where
// no process of the call can reach it.
func (c *call) profileArgs(p *darwin.Profile) (args []string, remove func(), err error) {
	if len(p.Text) <= longestInline {
		return []string{"-p", p.Text}, func() {}, nil
	}
	var dir *scratch.Dirs
	if c.holder != nil {
		dir = c.holder.vault
	} else if dir, err = c.newVault(); err != nil {
		return nil, nil, err
	}
	file, err := os.CreateTemp(dir.Tmp, "profile")
	remove = func() {
		if c.holder == nil {
			_ = dir.Remove() // or a later run's sweep does
		} else if file != nil {
			_ = os.Remove(file.Name()) // or it goes with the vault
		}
	}
	if err == nil {
		_, err = file.WriteString(p.Text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		remove()
		return nil, nil, err
	}
	return []string{"-f", file.Name()}, remove, nil
}

func (c *call) newVault() (*scratch.Dirs, error) {
	return scratch.NewDirs(c.Caller.Getenv("TMPDIR"), false)
}

// entrant is this program, inside the sandbox and waiting for its command.
type entrant struct {
	child  *group.Child
	conn   *wire.Conn[entry, spec.Problem]
	stderr int // its number for the command's, while its own is a pipe to us
}

// enter runs sandbox-exec, and returns once the profile is in force.
func (c *call) enter(profileArgs []string, fds []spec.PassFD, stopped func(unix.Signal)) (*entrant, error) {
	self, err := ownPath()
	if err != nil {
		return nil, err
	}
	complaints, complain, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = complaints.Close() }()
	ends, err := wire.Pair()
	if err != nil {
		return nil, errors.Join(err, complain.Close())
	}
	files := descriptorTable(fds)
	in := &entrant{conn: &wire.Conn[entry, spec.Problem]{FD: ends[0]}, stderr: len(files)}
	files = append(files, files[unix.Stderr], uintptr(ends[1]))
	files[unix.Stderr] = complain.Fd()
	args := slices.Concat([]string{sandboxExec()}, profileArgs, []string{"--", self, EnterWord, strconv.Itoa(len(files) - 1)})
	in.child, err = c.groups.Start(func() (int, error) {
		leader := &syscall.SysProcAttr{Setsid: c.Spec.NewSession, Setpgid: !c.Spec.NewSession}
		return syscall.ForkExec(args[0], args, &syscall.ProcAttr{Dir: c.Spec.Dir, Files: files, Sys: leader})
	}, stopped)
	_, _ = unix.Close(ends[1]), complain.Close()
	if err != nil {
		in.conn.Close()
		return nil, unstarted(err, c.Spec.Dir)
	}
	said := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(complaints, 2<<10))
		_, _ = io.Copy(io.Discard, complaints)
		said <- string(text)
	}()
	if _, err := in.conn.Receive(); err != nil {
		in.conn.Close()
		return nil, unapplied(resultOf(c.reaper.Wait(in.child)).Code, <-said)
	}
	return in, nil
}

// descriptorTable is a child's descriptors, as ForkExec takes them.
func descriptorTable(fds []spec.PassFD) (files []uintptr) {
	const closed = ^uintptr(0)
	for _, fd := range fds {
		for len(files) <= fd.To {
			files = append(files, closed)
		}
		files[fd.To] = uintptr(fd.From)
	}
	return files
}

func (c *call) entry(cmd command, stderr int) *entry {
	var proxied []string
	if c.proxy != nil {
		proxied = c.proxy.Environment()
	}
	e := &entry{Program: c.Spec.Program, Env: c.environment(proxied...), Stderr: stderr, Inherit: cmd.inherit, Limits: c.rlimits()}
	for _, fd := range cmd.fds {
		e.Keep = append(e.Keep, fd.To)
	}
	if c.Spec.Limits.MaxFileSize > 0 { // so that the write fails, and the command can say so
		e.Inherit.Ignored = append(slices.Clip(e.Inherit.Ignored), unix.SIGXFSZ)
	}
	return e
}

func unstarted(err error, dir string) error {
	switch {
	case errors.Is(err, group.ErrEnded):
		return err
	case errors.Is(err, unix.E2BIG):
		return &spec.Problem{Cause: "the granted paths are too many for the arguments of sandbox-exec", Remedy: "grant directories that hold them"}
	}
	return fmt.Errorf("cannot start %s in %s: %w", spec.Quote(sandboxExec()), spec.Quote(dir), err)
}

// unapplied explains a sandbox-exec that ended before the profile was in force.
func unapplied(status int, said string) error {
	p := &spec.Problem{
		Cause:  fmt.Sprintf("cannot hold files: sandbox-exec ended with status %d: %q", status, strings.TrimSpace(said)),
		Remedy: "see the profile with --dry-run=seatbelt; it must not deny the system's libraries, or gosandbox itself",
	}
	if strings.Contains(said, "sandbox_apply: Operation not permitted") {
		p.Remedy = "this process is in a Seatbelt sandbox already, and macOS allows none inside another; start gosandbox outside it"
	}
	return p
}
