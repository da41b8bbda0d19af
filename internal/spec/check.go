package spec

import "slices"

var errNoDirectory = &Problem{Cause: "the working directory no longer exists", Remedy: "change to another, or name one with -C"}

// checkUsage checks that the subcommand has what it needs.
func (b *builder) checkUsage(mode Mode) error {
	switch {
	case mode == ModeBroker && b.Sub.Socket == "":
		return &Problem{Cause: "egress-broker needs a socket", Remedy: "add --socket PATH"}
	case mode == ModeBroker && len(b.Command) > 0:
		return &Problem{Cause: "egress-broker runs no command, but got " + Quote(b.Command[0])}
	case mode == ModeBroker:
		return nil
	case mode == ModeLearn && b.Sub.Output == "":
		return &Problem{Cause: "learn needs a file to write", Remedy: "add -o FILE"}
	case len(b.Command) == 0 && mode != ModeHold && mode != ModeProbe && b.DryRun == NoDryRun:
		return &Problem{Cause: "no command was given", Remedy: "write gosandbox " + mode.String() + " [flags] -- COMMAND [ARG...]"}
	case b.Dir == "":
		return errNoDirectory
	}
	return nil
}

// checkConflicts refuses options that cannot all be honoured.
func (s *Spec) checkConflicts() error {
	n := s.Network
	conflicts := [...]struct {
		found bool
		flag  string
	}{
		{n.Share && len(n.Allow) > 0, "--allow"},
		{n.Share && len(n.Block) > 0, "--block"},
		{n.Share && n.Broker != "", "--broker"},
	}
	opener := "--share-net"
	if s.Waived&GuaranteeNetwork != 0 {
		opener = "--waive network"
	}
	for _, c := range conflicts {
		if c.found {
			return &Problem{Cause: opener + " opens the whole network, so " + c.flag + " would do nothing", Remedy: "drop one of the two"}
		}
	}
	if flag := s.supervisedFlag(); s.Exec && flag != "" {
		return &Problem{Cause: flag + " needs a supervisor, and --exec leaves none", Remedy: "drop one of the two"}
	}
	return nil
}

func (s *Spec) supervisedFlag() string {
	switch {
	case s.Limits.Timeout != 0:
		return "--timeout"
	case s.Limits.MaxOutput != 0:
		return "--max-output"
	case s.Explain:
		return "--explain"
	case s.StatusFD >= 0:
		return "--status-fd"
	case len(s.Network.Allow) > 0 && s.Network.Broker == "":
		return "--allow without --broker"
	case len(s.Network.Listen) > 0 && s.Network.Broker == "":
		return "--listen without --broker"
	}
	return ""
}

// claim is a path that a setting asked for.
type claim struct {
	resolved
	access Access
	by     setting
}

// checkLinks refuses a path whose meaning an earlier run could have changed:
// one that follows a link in a writable grant, either out of that grant or
// into a part of it that another rule protects.
func (b *builder) checkLinks() error {
	var linked []claim
	for _, c := range b.claims {
		if len(c.links) > 0 && c.access != Deny { // a deny gives nothing, wherever it leads
			linked = append(linked, c)
		}
	}
	if len(linked) == 0 {
		return nil
	}
	writable := b.writableRoots()
	protected := [...]*Index{List: b.protections(List), Read: b.protections(Read), Write: b.protections(Write)}
	for _, c := range linked {
		if c.by.option.Name == "chdir" && b.call == nil && !b.NoCwd {
			c.access = Write // it is about to be granted
		}
		for _, link := range c.links {
			root := outermost(parent(link), writable)
			if root == "" {
				continue
			}
			where := "out of the writable " + Quote(root)
			if Within(c.path, root) {
				if c.access == Tmpfs {
					continue
				}
				guard := protected[c.access].deepest(c.path)
				if guard == nil || guard.Origin != User || !Within(guard.Path, root) || !restricts(guard.Access, c.access) {
					continue
				}
				where = "into the protected " + Quote(guard.Path)
			}
			return c.by.blame(&Problem{
				Cause:  "the symbolic link " + Quote(link) + " leads " + where + ", and an earlier run may have planted it",
				Remedy: "if you mean " + Quote(c.path) + ", name that path",
			})
		}
	}
	return nil
}

// writableRoots are the places where this run, its call or an earlier run can
// make a link. A grant counts even if a later rule replaces it, since that rule
// may itself have been led there by a link.
func (b *builder) writableRoots() map[string]bool {
	roots := map[string]bool{b.Cache: true}
	add := func(grants []Grant) {
		for _, g := range grants {
			if g.Access == Write {
				roots[g.Path] = true
			}
		}
	}
	if add(b.Grants); b.call != nil {
		add(b.call.Grants)
	}
	return roots
}

// plantable says whether an earlier run could have written any of the files.
func (b *builder) plantable(files ...string) bool {
	if len(files) == 0 {
		return false
	}
	roots := b.writableRoots()
	return slices.ContainsFunc(files, func(file string) bool { return outermost(file, roots) != "" })
}

// protections indexes the rules that stand against a link which asks for
// access: those that give less, and those that follow no link.
func (b *builder) protections(access Access) *Index {
	var grants []Grant
	if b.call != nil {
		grants = append(grants, b.call.Grants...)
	}
	for _, c := range b.claims {
		if c.by.option.Name != "use" && c.access != List && (len(c.links) == 0 || restricts(c.access, access)) {
			grants = append(grants, Grant{c.path, c.access, User})
		}
	}
	return newIndex(grants, false)
}

// restricts says whether a rule gives less of the host's files than was asked for.
func restricts(rule, asked Access) bool { return rule < asked || rule == Tmpfs }

// outermost is the highest of roots that holds dir, or "".
func outermost(dir string, roots map[string]bool) (root string) {
	for ; ; dir = parent(dir) {
		if roots[dir] {
			root = dir
		}
		if dir == "/" {
			return root
		}
	}
}
