package spec

// Rule returns the user's rule that decides a canonical path, if one does.
// carved says that it takes away what a grant around it gives.
func (x *Index) Rule(canonicalPath string) (rule Grant, carved, found bool) {
	n := x.deepest(canonicalPath)
	if n == nil || n.Origin != User {
		return Grant{}, false, false
	}
	return n.Grant, n.effective == Deny || n.open, true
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
