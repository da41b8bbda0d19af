package egress

import (
	"net/netip"
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// index finds the rules for a host at a cost that does not grow with their
// number.
type index struct {
	anyHost       *portMap
	exact, suffix map[string]*portMap
	nets          map[netip.Prefix]*portMap
	lengths       []int // of the prefixes in nets
}

func newIndex(rules []spec.Dest) index {
	x := index{exact: map[string]*portMap{}, suffix: map[string]*portMap{}, nets: map[netip.Prefix]*portMap{}}
	for i := range rules {
		switch rule := &rules[i]; {
		case rule.Suffix:
			x.suffix[rule.Name] = x.suffix[rule.Name].add(rule)
		case rule.Name != "":
			x.exact[rule.Name] = x.exact[rule.Name].add(rule)
		case rule.Net.IsValid():
			net := rule.Net.Masked()
			x.nets[net] = x.nets[net].add(rule)
			if !slices.Contains(x.lengths, net.Bits()) {
				x.lengths = append(x.lengths, net.Bits())
			}
		default:
			x.anyHost = x.anyHost.add(rule)
		}
	}
	return x
}

func (x *index) hasNames() bool { return len(x.exact)+len(x.suffix) > 0 }

// byName adds the rules for a name and for each of its suffixes.
func (x *index) byName(found matches, name string) matches {
	found = found.with(x.exact[name], name)
	for _, rest, more := strings.Cut(name, "."); more; _, rest, more = strings.Cut(rest, ".") {
		found = found.with(x.suffix[rest], name)
	}
	return found
}

// byAddr adds the rules for each range that holds addr.
func (x *index) byAddr(found matches, addr netip.Addr) matches {
	for _, bits := range x.lengths {
		if net, err := addr.Prefix(bits); err == nil {
			found = found.with(x.nets[net], "")
		}
	}
	return found
}

// matches are the rules whose host fits a destination.
type matches []match

type match struct {
	ports *portMap
	name  string // the name that fitted, if one did
}

func (ms matches) with(ports *portMap, name string) matches {
	if ports == nil {
		return ms
	}
	return append(ms, match{ports, name})
}

// find returns the first span that holds a port, and the name that led to it.
func (ms matches) find(p spec.Proto, port uint16) (*span, string) {
	for _, m := range ms {
		if s := m.ports.find(p, port); s != nil {
			return s, m.name
		}
	}
	return nil, ""
}

// remainder decides whether any of the matches' ports is left by the blocks.
func (ms matches) remainder(blocks matches) (v verdict) {
	for _, m := range ms {
		for _, p := range [...]spec.Proto{spec.TCP, spec.UDP} {
			for _, s := range m.ports.spans(p) {
				for port := max(int(s.First), 1); port <= int(s.Last); {
					block, _ := blocks.find(p, uint16(port))
					if block == nil {
						return verdict{allowed: true, rule: s.rule}
					}
					v.rule, port = block.rule, int(block.Last)+1
				}
			}
		}
	}
	return v
}
