package spec

import "net/netip"

// Scope says how close to this host an address is, and so how explicit a rule
// must be to reach it.
type Scope uint8

// The scopes, from the farthest to the closest.
const (
	ScopePublic  Scope = iota // any rule may reach it
	ScopePrivate              // an exact name may resolve to it
	ScopeLocal                // only its address, or an exact name in the hosts file
)

type scopedRange struct {
	base  [16]byte
	bits  int
	scope Scope
}

// Closest first. The tables are plain data, so they cost nothing at start.
var (
	scopedRanges4 = [...]scopedRange{
		{[16]byte{0}, 8, ScopeLocal},                 // this host
		{[16]byte{127}, 8, ScopeLocal},               // loopback
		{[16]byte{169, 254}, 16, ScopeLocal},         // link-local
		{[16]byte{224}, 3, ScopeLocal},               // multicast, reserved and broadcast
		{[16]byte{168, 63, 129, 16}, 32, ScopeLocal}, // Azure's services for its guests
		{[16]byte{192, 0, 0}, 24, ScopePrivate},      // protocol assignments, and one cloud's metadata
		{[16]byte{10}, 8, ScopePrivate},              // RFC 1918
		{[16]byte{172, 16}, 12, ScopePrivate},        // RFC 1918
		{[16]byte{192, 168}, 16, ScopePrivate},       // RFC 1918
		{[16]byte{100, 64}, 10, ScopePrivate},        // carrier-grade NAT
	}
	scopedRanges6 = [...]scopedRange{
		{[16]byte{}, 96, ScopeLocal},                            // unspecified, loopback, IPv4-compatible
		{[16]byte{0xfe, 0x80}, 10, ScopeLocal},                  // link-local
		{[16]byte{0xff}, 8, ScopeLocal},                         // multicast
		{[16]byte{0xfc}, 7, ScopePrivate},                       // unique local
		{[16]byte{0xfe, 0xc0}, 10, ScopePrivate},                // site-local
		{[16]byte{0, 0x64, 0xff, 0x9b, 0, 1}, 48, ScopePrivate}, // a site's own NAT64
	}
)

// ScopeOf classifies an address in the form that Reached returns. One that is
// translated or tunnelled to IPv4 has the scope of its end.
func ScopeOf(addr netip.Addr) Scope {
	if inner, ok := Embedded(addr); ok {
		addr = inner
	}
	return scopeOfRange(netip.PrefixFrom(addr, addr.BitLen()))
}

// scopeOfRange is the scope of the closest address in a range.
func scopeOfRange(net netip.Prefix) Scope {
	ranges := scopedRanges6[:]
	if net.Addr().Is4() {
		ranges = scopedRanges4[:]
	}
	for _, r := range ranges {
		base := netip.AddrFrom16(r.base)
		if net.Addr().Is4() {
			base = netip.AddrFrom4([4]byte(r.base[:4]))
		}
		if netip.PrefixFrom(base, r.bits).Overlaps(net) {
			return r.scope
		}
	}
	return ScopePublic
}

// Embedded returns the IPv4 address behind a NAT64 or 6to4 address.
func Embedded(addr netip.Addr) (netip.Addr, bool) {
	b := addr.As16()
	switch {
	case [12]byte(b[:12]) == [12]byte{0, 0x64, 0xff, 0x9b}:
		return netip.AddrFrom4([4]byte(b[12:])), true
	case b[0] == 0x20 && b[1] == 0x02:
		return netip.AddrFrom4([4]byte(b[2:6])), true
	}
	return netip.Addr{}, false
}

// Reached returns the address that a connection to addr arrives at: unmapped,
// with no zone, and loopback in place of the unspecified address.
func Reached(addr netip.Addr) netip.Addr {
	switch addr = addr.Unmap().WithZone(""); addr {
	case netip.IPv4Unspecified():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return addr
}
