//go:build !seatbelt

package launch

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/answer"
	"gosandbox/internal/explain"
	"gosandbox/internal/learn"
	"gosandbox/internal/spec"
)

// observation is the state of --explain and of learn.
type observation struct {
	denials explain.Log // its own, and its members'
	watcher *explain.Watcher
	lesson  *learn.Lesson
	quiet   bool // it is watched only because its holder asked
	colour  bool // of a member, whose stderr we let go of
}

// observe prepares to watch a command that will get fds.
func (c *call) observe(fds []spec.PassFD) error {
	forHolder := c.holder != nil && c.holder.Spec.Explain
	if !c.Spec.Explain && !forHolder {
		return nil
	}
	if c.outer != nil {
		what := "--explain"
		if c.lesson != nil {
			what = "learn"
		}
		return &spec.Problem{
			Cause:  what + " cannot be used inside a sandbox: only the outermost supervisor sees the system calls",
			Remedy: "use it on the outer run",
		}
	}
	c.quiet, c.Spec.Explain = !c.Spec.Explain, true
	if i := slices.IndexFunc(fds, func(fd spec.PassFD) bool { return fd.To == unix.Stderr }); i >= 0 {
		c.colour = c.wantsColour(fds[i].From)
	}
	c.watcher = explain.NewWatcher(c.watchedPolicy(), fds)
	c.watcher.NameOf = func(addr netip.Addr) string { return c.tree.(*ownTree).domain.NameOf(addr) }
	c.watcher.Denied = func(d explain.Denial) {
		if c.denials.Add(d); forHolder {
			c.holder.denials.Add(d)
		}
	}
	if c.lesson != nil {
		c.watcher.Needed, c.watcher.Used = c.lesson.Add, c.lesson.Use
		c.watcher.Starts(c.Spec.Program.Path)
	}
	return nil
}

// watchedPolicy is what the calls are judged by.
func (c *call) watchedPolicy() *spec.Spec {
	if c.lesson == nil {
		return c.Spec
	}
	policy := *c.lesson.Policy
	policy.Grants = slices.Concat(policy.Grants, c.dirs.Grants())
	return &policy
}

func (c *call) wantsColour(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil && c.Caller.Getenv("NO_COLOR") == "" && c.Caller.Getenv("TERM") != "dumb"
}

// observer is what watches the call's denials, if anything does.
func (c *call) observer() answer.Observer {
	if c.watcher == nil {
		return nil
	}
	return c.watcher
}

// explanation is the list of what was denied. It also goes to --status-fd.
func (c *call) explanation() string {
	if !c.Spec.Explain || c.quiet {
		return ""
	}
	found := c.denials.Report(explain.NewSetting(c.Spec, spec.ParseVariables(c.Caller.Env)))
	for _, f := range found.Findings {
		report(c.Spec.StatusFD, f.Event())
	}
	if c.lesson != nil && len(found.Findings) == 0 {
		return ""
	}
	if c.holder == nil {
		c.colour = c.wantsColour(unix.Stderr)
	}
	return found.Text(explain.Style{Colour: c.colour, Member: c.holder != nil})
}
