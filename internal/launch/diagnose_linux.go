//go:build !seatbelt

package launch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/confine"
	"gosandbox/internal/explain"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// diagnose explains a failed step where we know what its errno means.
func (c *call) diagnose(err error) error {
	failed, ok := errors.AsType[*confine.StepError](err)
	switch {
	case !ok:
	case failed.Step == confine.StepExec:
		return c.diagnoseExec(failed)
	case failed.Step == confine.StepNamespace, failed.Step == confine.StepMount && failed.Errno == unix.EPERM:
		i := slices.IndexFunc(c.files.Mounts, func(m spec.Grant) bool { return m.Access != spec.Write })
		cause, remedy := probe.WhyNoNamespace(failed.Errno)
		if c.Spec.Exec && failed.Errno == unix.EINVAL {
			cause, remedy = "under --exec only root can make one", "leave out --exec"
		}
		return noCarveOuts(c.files.Mounts[max(i, 0)], cause, remedy)
	case failed.Step == confine.StepFilter && failed.Errno == unix.EBUSY:
		return &spec.Problem{
			Cause:  "cannot supervise: another program already holds this process's seccomp listener, as WSL2 does with mirrored networking",
			Remedy: "start gosandbox outside that program, or " + probe.ExecRemedy,
		}
	case failed.Step == confine.StepLandlock && failed.Errno == unix.E2BIG:
		return &spec.Problem{Cause: "cannot hold files: Landlock allows 16 nested sandboxes", Remedy: "nest fewer runs"}
	}
	return err
}

func noCarveOuts(m spec.Grant, cause, remedy string) error {
	rule := "--" + m.Access.String() + " " + spec.Quote(m.Path)
	p := &spec.Problem{Cause: "cannot hold carve-outs: " + rule + " needs a mount namespace, and " + cause, Remedy: remedy}
	if m.Access != spec.Tmpfs {
		p.Remedy += "\nor grant only what should be writable, as with --ro . --rw build" +
			"\nor run without the rule: --waive carve-outs"
	}
	return p
}

// diagnoseExec names the interpreter or loader that is missing or not granted.
func (c *call) diagnoseExec(failed *confine.StepError) error {
	p := &spec.Problem{Cause: failed.Error(), Status: spec.StatusNotExecutable}
	index := c.Spec.Index()
	path, role := failed.Item, ""
	for range explain.MaxStarters {
		if !filepath.IsAbs(path) {
			path = c.Spec.Dir + "/" + path
		}
		about := "cannot execute " + spec.Quote(failed.Item) + ": " + role + spec.Quote(path)
		real, err := filepath.EvalSymlinks(path)
		switch {
		case errors.Is(err, os.ErrNotExist):
			p.Cause, p.Remedy, p.Status = about+" does not exist", "install it, or correct the program", spec.StatusNotFound
			if strings.HasSuffix(path, "\r") {
				p.Remedy = "the script has CRLF line ends; convert them to LF"
			}
			return p
		case err == nil && index.Access(real) < spec.Read:
			// Its libraries are most likely beside it.
			if dir := filepath.Dir(real); explain.NewSetting(c.Spec, spec.ParseVariables(c.Caller.Env)).MayWiden(dir) {
				real = dir
			}
			p.Cause, p.Remedy = about+" is not granted", "add --ro "+spec.Quote(real)
			return p
		}
		if path, role = explain.StartedBy(real); path == "" {
			break
		}
		role = "its " + role + " "
	}
	if failed.Errno == unix.EACCES {
		p.Remedy = "check its mode, and that its file system is not mounted noexec"
		if fs := new(unix.Statfs_t); unix.Statfs(c.Spec.Dir, fs) == nil && probe.ForgetsInodes(fs) {
			p.Remedy += "; on 9p and FUSE, Landlock may lose a grant whose files the server renumbers"
		}
	}
	return p
}
