package filter

import (
	"math"
	"slices"
	"sort"

	"golang.org/x/sys/unix"
)

// data is struct seccomp_data, as the words that a program loads.
type data [16]uint32

// Offsets in it.
const (
	OffsetNumber = 0
	OffsetArch   = 4
	offsetArgs   = 16
)

// The instructions that we lay out, and that the generator reads.
const (
	OpLoad    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	OpAnd     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
	OpJump    = unix.BPF_JMP | unix.BPF_JA
	OpEqual   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	OpAtLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
	OpAnyOf   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
	OpReturn  = unix.BPF_RET | unix.BPF_K
)

// node is a decision. It compares the bits under mask of the word at offset with
// k, and goes on to an earlier node; or, if op is OpReturn, it is the class k.
type node struct {
	op, offset uint16
	mask, k    uint32
	yes, no    uint16
}

// span is a run of call numbers with one decision. The last has no end, which
// makes x32's calls unknown.
type span struct{ first, node uint16 }

func holds(op uint16, word, k uint32) bool {
	return op == OpEqual && word == k || op == OpAtLeast && word >= k || op == OpAnyOf && word&k != 0
}

func classify(d *data) Class {
	if d[OffsetArch/4] != nativeArch {
		return Unknown
	}
	after := sort.Search(len(spans), func(i int) bool { return uint32(spans[i].first) > d[OffsetNumber] })
	n := &nodes[spans[after-1].node]
	for n.op != OpReturn {
		if holds(n.op, d[n.offset/4]&n.mask, n.k) {
			n = &nodes[n.yes]
		} else {
			n = &nodes[n.no]
		}
	}
	return Class(n.k)
}

// layout turns the graph into a program. The kernel takes most of a microsecond
// to load each instruction, so a test whose outcomes act alike is left out.
type layout struct {
	nodes []placed
	code  []unix.SockFilter // backwards, because jumps only go forward
}

// placed is a node and its entries, which count from the program's end.
type placed struct {
	node
	seen    bool
	first   stage               // the earliest at which some way in arrives
	entries [loading + 1]uint16 // zero until it is emitted
}

// stage is one of a node's instructions, last first.
type stage uint8

const (
	comparing stage = iota
	masking
	loading
)

// from is where a node is entered after another, whose word may serve again.
func (n *node) from(other *node) stage {
	switch {
	case n.op == OpReturn || n.offset == other.offset && n.mask == other.mask:
		return comparing
	case n.offset == other.offset && n.mask&^other.mask == 0:
		return masking
	}
	return loading
}

func layOut(graph []node, calls []span, arch uint32, a *Actions) []unix.SockFilter {
	l := layout{nodes: make([]placed, 0, len(graph)+len(calls)), code: make([]unix.SockFilter, 0, 320)}
	folded := make([]uint16, len(graph))
	for i, n := range graph {
		if n.yes, n.no = folded[n.yes], folded[n.no]; n.op == OpReturn {
			folded[i] = l.action(a[n.k])
		} else {
			folded[i] = l.add(n)
		}
	}
	merged := make([]span, 0, len(calls))
	for _, s := range calls {
		if s.node = folded[s.node]; len(merged) == 0 || merged[len(merged)-1].node != s.node {
			merged = append(merged, s)
		}
	}
	root := l.add(node{OpEqual, OffsetArch, math.MaxUint32, arch, l.search(merged), l.action(a[Unknown])})
	l.nodes[root].first = loading
	l.findLoads(root)
	l.emit(root)
	slices.Reverse(l.code)
	return l.code
}

func (l *layout) action(a Action) uint16 {
	leaf := node{op: OpReturn, k: uint32(a)}
	if i := slices.IndexFunc(l.nodes, func(p placed) bool { return p.node == leaf }); i >= 0 {
		return uint16(i)
	}
	return l.add(leaf)
}

func (l *layout) add(n node) uint16 {
	if n.op != OpReturn && n.yes == n.no || n.op == OpEqual && l.onwards(&n) == n.yes {
		return n.no
	}
	l.nodes = append(l.nodes, placed{node: n})
	return uint16(len(l.nodes) - 1)
}

// onwards is where the value that n picks out would lead without n.
func (l *layout) onwards(n *node) uint16 {
	for at := n.no; ; {
		switch next := &l.nodes[at]; {
		case next.op == OpReturn || next.offset != n.offset || next.mask&^n.mask != 0:
			return at
		case holds(next.op, n.k&next.mask, next.k):
			at = next.yes
		default:
			at = next.no
		}
	}
}

// search finds a call's span. Among a few, it is shorter to pick out the single
// calls than to halve.
func (l *layout) search(s []span) uint16 {
	const few = 16
	if len(s) == 1 {
		return s[0].node
	}
	for i := 1; i+1 < len(s) && len(s) <= few; i++ {
		if single := s[i]; s[i-1].node == s[i+1].node && single.first+1 == s[i+1].first {
			copy(s[i:], s[i+2:])
			return l.add(node{OpEqual, OffsetNumber, math.MaxUint32, uint32(single.first), single.node, l.search(s[:len(s)-2])})
		}
	}
	half := len(s) / 2
	return l.add(node{OpAtLeast, OffsetNumber, math.MaxUint32, uint32(s[half].first), l.search(s[half:]), l.search(s[:half])})
}

func (l *layout) findLoads(i uint16) {
	n := &l.nodes[i]
	if n.op == OpReturn || n.seen {
		return
	}
	n.seen = true
	for _, j := range [...]uint16{n.yes, n.no} {
		l.nodes[j].first = max(l.nodes[j].first, l.nodes[j].from(&n.node))
		l.findLoads(j)
	}
}

func (l *layout) put(in unix.SockFilter) uint16 {
	l.code = append(l.code, in)
	return uint16(len(l.code))
}

func (l *layout) emit(i uint16) {
	n := &l.nodes[i]
	switch {
	case n.entries[comparing] != 0:
		return
	case n.op == OpReturn:
		n.entries[comparing] = l.put(unix.SockFilter{Code: OpReturn, K: n.k})
		return
	}
	l.emit(n.yes)
	l.emit(n.no)
	yes, no := l.near(n, n.yes), l.near(n, n.no)
	here := uint16(len(l.code))
	n.entries[comparing] = l.put(unix.SockFilter{Code: n.op, K: n.k, Jt: uint8(here - yes), Jf: uint8(here - no)})
	if n.first >= masking && n.mask != math.MaxUint32 {
		n.entries[masking] = l.put(unix.SockFilter{Code: OpAnd, K: n.mask})
	}
	if n.first == loading {
		n.entries[loading] = l.put(unix.SockFilter{Code: OpLoad, K: uint32(n.offset)})
	}
}

// near is the way from one node into another, where a conditional jump can reach.
func (l *layout) near(from *placed, to uint16) uint16 {
	entry := &l.nodes[to].entries[l.nodes[to].from(&from.node)]
	if distance := uint16(len(l.code)) - *entry; distance >= math.MaxUint8 {
		*entry = l.put(unix.SockFilter{Code: OpJump, K: uint32(distance)})
	}
	return *entry
}
