package spec

import "slices"

// CarveOut returns the user's rule that takes a canonical path away: a deny, or
// a read-only rule inside a writable grant or on the working directory dir.
func (x *Index) CarveOut(canonicalPath, dir string) (rule Grant, found bool) {
	n := x.deepest(canonicalPath)
	if n == nil || n.Origin != User {
		return Grant{}, false
	}
	return n.Grant, n.Access == Deny || n.Access == Read && (n.open || n.Path == dir)
}

// Mounted says whether a canonical path lies under a rule that a mount must hold.
func (x *Index) Mounted(canonicalPath string) bool {
	n := x.deepest(canonicalPath)
	return n != nil && n.open && n.effective < Device
}

// Lists says whether a directory can be listed. A deny inside a read-only grant
// hides no names.
func (x *Index) Lists(canonicalPath string) bool {
	n := x.deepest(canonicalPath)
	for n != nil && n.effective == Deny && !n.open {
		n = n.above
	}
	return n != nil && n.effective != Deny
}

// IsMember says whether Narrow made the spec.
func (s *Spec) IsMember() bool { return s.Network.NamesOnly }

// SharesGroup says whether the command's process group may hold others than its own.
func (s *Spec) SharesGroup() bool { return s.Exec || s.IsMember() }

// GrantsSocket says whether --unix names a socket, or a directory above it.
func (n Network) GrantsSocket(name string) bool {
	return slices.ContainsFunc(n.Unix, func(granted string) bool { return name == granted || granted[0] == '/' && Within(name, granted) })
}
