package egress

import (
	"net/netip"
	"slices"

	"gosandbox/internal/spec"
)

// Many programs know localhost without being told, so every hosts file has it.
const impliedHosts = "127.0.0.1 localhost\n::1 localhost\n"

// hostsFile is the hosts file, indexed both ways.
type hostsFile struct {
	addrs  map[string][]netip.Addr
	routes map[netip.Addr][]route
}

func watchHosts(path string) *watched[hostsFile] {
	return &watched[hostsFile]{path: path, parse: parseHosts}
}

func parseHosts(text string) hostsFile {
	f := hostsFile{map[string][]netip.Addr{}, map[netip.Addr][]route{}}
	for first, names := range records(impliedHosts + text) {
		addr, err := netip.ParseAddr(first)
		if err != nil {
			continue
		}
		for _, word := range names {
			if name, err := spec.ParseHostName(word); err == nil {
				f.add(name, addr.Unmap().WithZone(""))
			}
		}
	}
	return f
}

func (f hostsFile) add(name string, addr netip.Addr) {
	known := f.addrs[name]
	// An unspecified address is there to make a name lead nowhere, not to
	// make it a name for loopback.
	if !addr.IsUnspecified() && !slices.Contains(known, addr) {
		known = append(known, addr)
		f.routes[addr] = append(f.routes[addr], route{name: name, fromHosts: true})
	}
	f.addrs[name] = known
}

func (f hostsFile) lookup(name string, family Family) (Answer, bool) {
	addrs, ok := f.addrs[name]
	answer := Answer{FromHosts: true}
	for _, addr := range addrs {
		if family.has(addr) && len(answer.Addrs) < maxAddrs {
			answer.Addrs = append(answer.Addrs, addr)
		}
	}
	return answer, ok
}
