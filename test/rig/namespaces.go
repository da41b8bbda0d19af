package rig

// HasNamespaces reports whether the host lets the user make a user and a mount
// namespace. It does not ask gosandbox, whose faults would then hide their tests.
func (b *Box) HasNamespaces() bool {
	b.Helper()
	Need(b, "unshare")
	return b.Sh("unshare -Urm true").Status == 0
}

// NeedNamespaces is Need for those, which a stock container forbids.
func (b *Box) NeedNamespaces() {
	b.Helper()
	if !b.HasNamespaces() {
		Lacks(b, "user and mount namespaces")
	}
}

// NoNamespaces starts a command in a user namespace of its own, whose limits,
// and not the host's, allow no further one.
const NoNamespaces = `unshare -Ur sh -c 'cd /proc/sys/user && echo 0 >max_user_namespaces && echo 0 >max_mnt_namespaces && cd "$OLDPWD" && exec "$@"' - `
