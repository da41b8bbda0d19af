package darwin

import (
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// dataVolume is where the volume with the user's files is mounted. Firmlinks
// show its directories at the root, and rules match that shorter name.
const dataVolume = "/System/Volumes/Data"

// kernelSpelling is a canonical path as Seatbelt matches it. A rule with any
// other spelling matches nothing, and so a deny would fail open.
func kernelSpelling(name string) string {
	if strings.HasPrefix(name, dataVolume+"/") {
		name = name[len(dataVolume):]
	}
	// These are links on a Mac, so only a path resolved elsewhere starts with one.
	if top, _, _ := strings.Cut(name[1:], "/"); top == "tmp" || top == "var" || top == "etc" {
		return "/private" + name
	}
	return name
}

// Respell gives the spec's paths the case and the Unicode form that they have on
// disk, since most volumes ignore both and the spec's own comparisons do not. It
// returns a path that was spelt otherwise and is not denied, if there is one.
func Respell(s *spec.Spec) (changed string) {
	s.Grants, s.Network.Unix = slices.Clone(s.Grants), slices.Clone(s.Network.Unix)
	for i, g := range s.Grants {
		if s.Grants[i].Path = onDisk(g.Path); s.Grants[i].Path != g.Path && g.Access != spec.Deny && g.Origin == spec.User {
			changed = g.Path
		}
	}
	for i, name := range s.Network.Unix {
		if name[0] == '/' {
			s.Network.Unix[i] = onDisk(name)
		}
	}
	return changed
}
