// Package learn opens a policy up for one run of a trusted command, and writes a
// profile of what that run used.
package learn

import (
	"maps"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gosandbox/internal/explain"
	"gosandbox/internal/spec"
)

// Lesson is what one run needs beyond a policy.
type Lesson struct {
	explain.Log
	explain.Setting

	// A variable's use cannot be seen, but that of the place that it names can.
	places map[string][]string // the variables that name each canonical path
	mu     sync.Mutex
	used   map[string]bool // variables
}

// New starts a lesson about what policy lacks.
func New(policy *spec.Spec, caller spec.Caller) *Lesson {
	variables := spec.ParseVariables(caller.Env)
	l := &Lesson{Setting: explain.NewSetting(policy, variables), places: map[string][]string{}, used: map[string]bool{}}
	for name, value := range variables {
		place, err := filepath.EvalSymlinks(value)
		if err == nil && path.IsAbs(value) && place != "/" && l.lends(name) {
			l.places[place] = append(l.places[place], name)
		}
	}
	return l
}

// lends says whether the run is given a variable of the caller's that names a place.
func (l *Lesson) lends(name string) bool {
	const shells = " PWD OLDPWD _ SHELL TMPDIR "
	env := l.Policy.Env
	return !strings.Contains(shells, " "+name+" ") && !strings.HasPrefix(name, "GOSANDBOX_") && spec.IsEnvName(name) &&
		(name == "HOME" && l.Policy.Home == "" || name != "HOME" && !env.Keeps(name)) &&
		!slices.ContainsFunc(env.Vars, func(v spec.EnvVar) bool { return v.Name == name })
}

// Open is the policy with every file, socket and address open, but for what the
// user has carved out or blocked.
func (l *Lesson) Open() *spec.Spec {
	open, index := *l.Policy, l.Policy.Index()
	open.Grants = append(slices.DeleteFunc(slices.Clone(open.Grants), func(g spec.Grant) bool {
		_, carves := index.CarveOut(g.Path, open.Dir)
		return g.Origin == spec.User && g.Access == spec.Read && !carves
	}), spec.Grant{Path: "/", Access: spec.Write, Origin: spec.Run})
	open.Explain = true
	open.Waived |= spec.GuaranteeSockets
	open.Permits = spec.PermitSysVIPC | spec.PermitPerf
	open.Env.Vars = slices.Clone(open.Env.Vars)
	for _, names := range l.places {
		for _, name := range names {
			open.Env.Vars = append(open.Env.Vars, spec.EnvVar{Op: spec.EnvPass, Name: name})
		}
	}
	if !open.Network.Share {
		open.Network = openNetwork(open.Network)
	}
	return &open
}

// openNetwork allows everything by rules and not by sharing, and leaves out the
// name servers' port, so that each name still passes through the supervisor.
func openNetwork(n spec.Network) spec.Network {
	ports := []spec.PortRange{{First: 1, Last: 52}, {First: 54, Last: 65535}}
	n.Allow = slices.Clone(n.Allow)
	for _, net := range []netip.Prefix{{}, netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)} {
		n.Allow = append(n.Allow, spec.Dest{Proto: spec.TCP, Net: net, Ports: ports}, spec.Dest{Proto: spec.UDP, Net: net, Ports: ports})
	}
	n.Listen = make([]spec.Listen, 1<<16)
	for port := range n.Listen {
		n.Listen[port] = spec.Listen{Addr: netip.IPv6Unspecified(), Port: uint16(port)}
	}
	return n
}

// Use is told of each file that the run uses.
func (l *Lesson) Use(name string) {
	inProject := spec.Within(name, l.Policy.Dir)
	l.mu.Lock()
	defer l.mu.Unlock()
	// That the project lies in the home directory is no use of HOME.
	for dir := name; len(dir) > 1 && (!inProject || len(dir) >= len(l.Policy.Dir)); dir = path.Dir(dir) {
		for _, variable := range l.places[dir] {
			l.used[variable] = true
		}
	}
}

func (l *Lesson) variables() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.used))
}
