package spec

// Rule returns the user's rule that decides a canonical path, if one does.
// mounted says that it lies in a writable grant, where a mount must hold it.
func (x *Index) Rule(canonicalPath string) (rule Grant, mounted, found bool) {
	n := x.deepest(canonicalPath)
	if n == nil || n.Origin != User {
		return Grant{}, false, false
	}
	return n.Grant, n.open, true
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

// Within says whether a canonical path is dir or lies beneath it.
func Within(name, dir string) bool { return within(name, dir) }
