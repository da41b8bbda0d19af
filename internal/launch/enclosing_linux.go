//go:build !seatbelt

package launch

import (
	"slices"

	"gosandbox/internal/spec"
)

// fitEnclosing refuses what cannot be had inside a run.
func (c *call) fitEnclosing() error {
	outer := c.enclosing
	brokered := c.Spec.Network.Broker == outer.Spec.Network.Broker && !outer.Spec.Network.Share
	if c.Spec.Network.Broker != "" && !brokered && !c.Spec.Network.Share {
		return &spec.Problem{Cause: "--broker cannot be used inside a sandbox", Remedy: "give it to the outer run"}
	}
	if m, found := c.unheldMount(); found {
		return noCarveOuts(m, "nothing can be mounted inside a sandbox", "give the rule to the outer run")
	}
	for _, m := range c.files.Mounts {
		if m.Access == spec.Tmpfs {
			c.rules.Add(spec.Grant{Path: m.Path, Access: spec.Write, Origin: spec.Run})
		}
	}
	c.files.Mounts = outer.Mounts
	return nil
}

// unheldMount finds a carve-out of ours beneath which the run around us allows
// more than we do. If there is none, that run holds them all for us.
func (c *call) unheldMount() (spec.Grant, bool) {
	if len(c.files.Mounts) == 0 {
		return spec.Grant{}, false
	}
	outer := c.enclosing.Spec
	ours, theirs := c.Spec.Index(), outer.Index()
	wider := func(path string) bool { return theirs.Access(path) > max(ours.Access(path), spec.List) }
	for _, m := range c.files.Mounts {
		// Only a member shares a tmpfs, and waived carve-outs hold nothing.
		unheld := m.Access == spec.Tmpfs && (!c.joined || theirs.Access(m.Path) != spec.Tmpfs) ||
			m.Access < spec.Write && outer.Waived&spec.GuaranteeCarveOuts != 0
		if unheld || wider(m.Path) || slices.ContainsFunc(outer.Grants, func(g spec.Grant) bool { return spec.Within(g.Path, m.Path) && wider(g.Path) }) {
			return m, true
		}
	}
	return spec.Grant{}, false
}
