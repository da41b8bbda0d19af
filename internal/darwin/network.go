package darwin

import (
	"strconv"
	"strings"

	"gosandbox/internal/spec"
)

// Proxied reports whether a run's connections go through the loopback proxy.
func Proxied(s *spec.Spec) bool {
	return !s.Network.Share && (len(s.Network.Allow) > 0 || s.Network.Broker != "")
}

// sockets opens UNIX sockets by path, as Seatbelt cannot ask who bound one.
func (w *writer) sockets(s *spec.Spec, r Run) {
	connect := func(filter string) { w.line("(allow network-outbound (remote unix-socket " + filter + "))") }
	if s.Waived&spec.GuaranteeSockets != 0 {
		w.section("--waive sockets")
		connect(`(subpath "/")`)
	}
	if len(r.Private) > 0 {
		w.section("The sockets in the private directories are the command's own")
	}
	for _, dir := range r.Private {
		connect("(subpath " + w.param(kernelSpelling(dir)) + ")")
	}
	if len(s.Network.Unix) > 0 {
		w.section("--unix; a name that is no path is a Mach service")
	}
	for _, name := range s.Network.Unix {
		if service, abstract := strings.CutPrefix(name, "@"); abstract {
			w.line("(allow mach-lookup (global-name " + w.param(service) + "))")
		} else {
			connect("(subpath " + w.param(kernelSpelling(name)) + ")")
		}
	}
}

// network can name a port, but no host other than this one.
func (w *writer) network(s *spec.Spec, r Run) {
	if s.Network.Share {
		w.table(sharedNetwork)
		return
	}
	local := func(port uint16) string { return w.param("localhost:" + strconv.Itoa(int(port))) }
	if r.ProxyPort != 0 {
		w.section("The proxy, which holds the rules and looks names up",
			"(allow network-outbound (remote tcp "+local(r.ProxyPort)+"))")
	}
	for _, l := range s.Network.Listen {
		w.section("--listen",
			"(allow network-bind network-inbound (local tcp "+local(l.Port)+"))",
			"(allow network-outbound (remote tcp "+local(l.Port)+"))")
	}
}
