package spec

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Proto is a set of transport protocols.
type Proto uint8

// The protocols that a rule can name.
const (
	TCP Proto = 1 << iota
	UDP
)

func (p Proto) String() string {
	switch p {
	case TCP:
		return "tcp"
	case UDP:
		return "udp"
	}
	return "tcp+udp"
}

// PortRange is a range of ports, both ends included.
type PortRange struct{ First, Last uint16 }

func everyPort() PortRange { return PortRange{1, 65535} }

func (r PortRange) String() string {
	switch {
	case r == everyPort():
		return "*"
	case r.First == r.Last:
		return strconv.Itoa(int(r.First))
	}
	return strconv.Itoa(int(r.First)) + "-" + strconv.Itoa(int(r.Last))
}

// Dest is one --allow or --block rule. It matches every host unless Name or
// Net is set.
type Dest struct {
	Proto  Proto
	Name   string // lower case, with no trailing dot
	Suffix bool   // the rule is *.Name, which does not match Name itself
	Net    netip.Prefix
	Ports  []PortRange // sorted, and no two touch
}

// String spells the rule so that the parser that made it makes it again.
func (d Dest) String() string {
	ports := make([]string, len(d.Ports))
	for i, r := range d.Ports {
		ports[i] = r.String()
	}
	text := d.host() + ":" + strings.Join(ports, ",")
	if d.Proto == TCP|UDP {
		return strings.TrimSuffix(text, ":*")
	}
	return d.Proto.String() + "://" + text
}

func (d Dest) host() string {
	switch {
	case d.Suffix:
		return "*." + d.Name
	case d.Name != "":
		return d.Name
	case !d.Net.IsValid():
		return "*"
	}
	host := d.Net.String()
	if d.Net.IsSingleIP() {
		host = d.Net.Addr().String()
	}
	if d.Net.Addr().Is6() {
		return "[" + host + "]"
	}
	return host
}

// Covers reports whether allowing d allows all that other does, as far as can
// be told without resolving a name.
func (d Dest) Covers(other Dest) bool {
	return d.Proto&other.Proto == other.Proto && d.coversHost(other) &&
		!slices.ContainsFunc(other.Ports, func(r PortRange) bool { return !d.coversPorts(r) })
}

func (d Dest) coversPorts(want PortRange) bool {
	return slices.ContainsFunc(d.Ports, func(r PortRange) bool {
		return r.First <= want.First && want.Last <= r.Last
	})
}

func (d Dest) coversHost(other Dest) bool {
	switch {
	case d.Name == "" && !d.Net.IsValid():
		return !other.Net.IsValid() || max(ScopeOf(other.Net.Addr()), scopeOfRange(other.Net)) == ScopePublic
	case d.Net.IsValid():
		return other.Net.Bits() >= d.Net.Bits() && d.Net.Contains(other.Net.Addr())
	case other.Name == d.Name:
		return other.Suffix == d.Suffix
	}
	return d.Suffix && strings.HasSuffix(other.Name, "."+d.Name)
}

// Listen is one --listen rule. An invalid Addr means loopback.
type Listen struct {
	Addr netip.Addr
	Port uint16
}

// String spells the rule as ParseListen reads it.
func (l Listen) String() string {
	if !l.Addr.IsValid() {
		return strconv.Itoa(int(l.Port))
	}
	return netip.AddrPortFrom(l.Addr, l.Port).String()
}
