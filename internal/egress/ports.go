package egress

import (
	"cmp"
	"slices"
	"sync"

	"gosandbox/internal/spec"
)

// portMap holds the ports of all the rules for one host.
type portMap struct {
	once     sync.Once
	tcp, udp []span
}

// span is a range of ports and a rule that names them.
type span struct {
	spec.PortRange
	rule *spec.Dest
}

// add returns the map, made if it was nil, with one more rule in it.
func (m *portMap) add(rule *spec.Dest) *portMap {
	if m == nil {
		m = new(portMap)
	}
	for _, r := range rule.Ports {
		if rule.Proto&spec.TCP != 0 {
			m.tcp = append(m.tcp, span{r, rule})
		}
		if rule.Proto&spec.UDP != 0 {
			m.udp = append(m.udp, span{r, rule})
		}
	}
	return m
}

// spans returns a protocol's spans, sorted and disjoint.
func (m *portMap) spans(p spec.Proto) []span {
	m.once.Do(func() { m.tcp, m.udp = disjoint(m.tcp), disjoint(m.udp) })
	if p == spec.TCP {
		return m.tcp
	}
	return m.udp
}

func (m *portMap) find(p spec.Proto, port uint16) *span {
	spans := m.spans(p)
	i, _ := slices.BinarySearchFunc(spans, port, func(s span, port uint16) int { return cmp.Compare(s.Last, port) })
	if i == len(spans) || spans[i].First > port {
		return nil
	}
	return &spans[i]
}

// disjoint sorts spans, and cuts from each what an earlier one holds.
func disjoint(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	kept, next := spans[:0], 0
	for _, s := range spans {
		if int(s.Last) >= next {
			s.First, next = max(s.First, uint16(next)), int(s.Last)+1
			kept = append(kept, s)
		}
	}
	return kept
}
