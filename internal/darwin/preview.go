package darwin

import "gosandbox/internal/spec"

// Preview is the profile that a run of s would get, with examples for what only a
// launch can know: the names of the private directories, and the proxy's port.
func Preview(s *spec.Spec) (*Profile, error) {
	shown := *s
	Respell(&shown)
	r := Run{Tools: Tools()}
	if !s.NoPrivateDirs {
		r.Private = append(r.Private, "/private/tmp/gosb.TMPDIR")
		if s.Home == "" {
			r.Private = append(r.Private, "/private/tmp/gosb.HOME")
		}
	}
	for _, dir := range r.Private {
		shown.Grants = append(shown.Grants, spec.Grant{Path: dir, Access: spec.Write, Origin: spec.Run})
	}
	if Proxied(s) {
		r.ProxyPort = 49152
	}
	return Generate(&shown, r)
}
