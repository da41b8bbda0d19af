//go:build libseccomp

package main

import (
	"log"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

type compiledRow struct {
	class   filter.Class
	program []unix.SockFilter
}

// word is a part of the call: the bits under mask of 32 bits at offset.
type word struct{ offset, mask uint32 }

// node compares a word with k, or, if op is filter.OpReturn, returns k.
type node struct {
	op      uint16
	word    word
	k       uint32
	yes, no *node
}

// graph makes equal nodes one node.
type graph struct {
	nodes map[node]*node
	known map[fact]*node // what knowing has found, without which it takes minutes
}

// fact is a decision, and the outcome of a test that came before it.
type fact struct {
	decision *node
	test     node // with no branches
	held     bool
}

func (g graph) add(n node) *node {
	if n.op != filter.OpReturn && n.yes == n.no {
		return n.yes
	}
	if g.nodes[n] == nil {
		g.nodes[n] = &n
	}
	return g.nodes[n]
}

func (g graph) class(c filter.Class) *node { return g.add(node{op: filter.OpReturn, k: uint32(c)}) }

// span is a run of call numbers with one decision.
type span struct {
	first    uint32
	decision *node
}

// join gives each call one decision, in which the first matching row wins.
func join(arch uint32, rows []compiledRow) (spans []span) {
	g := graph{map[node]*node{}, map[fact]*node{}}
	for nr := range uint32(callCount) {
		decision := g.class(filter.Unknown)
		for _, row := range slices.Backward(rows) {
			w := walk{g, row.program, nr, arch, g.class(row.class), decision}
			decision = w.from(0, word{})
		}
		if len(spans) == 0 || spans[len(spans)-1].decision != decision {
			spans = append(spans, span{nr, decision})
		}
	}
	return spans
}

// listing numbers nodes so that each comes after those that it leads to.
type listing []*node

func (l *listing) index(n *node) int {
	if n == nil {
		return 0
	}
	if !slices.Contains(*l, n) {
		l.index(n.yes)
		l.index(n.no)
		*l = append(*l, n)
	}
	return slices.Index(*l, n)
}

// walk runs one row's program for a known call number and unknown arguments.
type walk struct {
	graph
	program     []unix.SockFilter
	nr, arch    uint32
	match, miss *node
}

func (w walk) from(pc int, a word) *node {
	in := w.program[pc]
	pc++
	switch in.Code {
	case filter.OpLoad:
		return w.from(pc, word{in.K, math.MaxUint32})
	case filter.OpAnd:
		return w.from(pc, word{a.offset, a.mask & in.K})
	case filter.OpJump:
		return w.from(pc+int(in.K), a)
	case filter.OpReturn:
		if in.K == unix.SECCOMP_RET_ALLOW {
			return w.match
		}
		return w.miss
	case filter.OpEqual, filter.OpAtLeast:
	default:
		log.Fatalf("libseccomp used instruction %#x, which gen does not know", in.Code)
	}
	yes, no := pc+int(in.Jt), pc+int(in.Jf)
	value, known := map[uint32]uint32{filter.OffsetNumber: w.nr, filter.OffsetArch: w.arch}[a.offset]
	switch {
	case !known && a.mask != 0:
		return w.compare(in.Code, a, in.K, w.from(yes, a), w.from(no, a))
	case value&a.mask == in.K, in.Code == filter.OpAtLeast && value&a.mask > in.K:
		return w.from(yes, a)
	}
	return w.from(no, a)
}

// compare tests single bits without masking, so the loaded word serves again.
func (g graph) compare(op uint16, a word, k uint32, yes, no *node) *node {
	n, whole := node{op, a, k, yes, no}, word{a.offset, math.MaxUint32}
	switch {
	case op != filter.OpEqual || a == whole:
	case k == 0:
		n = node{filter.OpAnyOf, whole, a.mask, no, yes}
	case k == a.mask && k&(k-1) == 0:
		n = node{filter.OpAnyOf, whole, k, yes, no}
	}
	return g.merge(n)
}

// merge adds n, less the tests further on that its own settles. Rows that share a
// test then make it only once, and tests of single bits that lead alike become one.
func (g graph) merge(n node) *node {
	n.yes, n.no = g.knowing(n.yes, &n, true), g.knowing(n.no, &n, false)
	if next := n.no; n.op == filter.OpAnyOf && next.op == n.op && next.word == n.word && next.yes == n.yes {
		n.k, n.no = n.k|next.k, next.no
	}
	return g.add(n)
}

// knowing is what remains of a decision once a test is known to have held or failed.
func (g graph) knowing(n, test *node, held bool) *node {
	if n.op == filter.OpReturn {
		return n
	}
	alike := n.op == test.op && n.word == test.word
	switch {
	case alike && n.k == test.k && held:
		return g.knowing(n.yes, test, held)
	case alike && (n.k == test.k || n.op == filter.OpEqual && held):
		return g.knowing(n.no, test, held)
	}
	f := fact{n, node{op: test.op, word: test.word, k: test.k}, held}
	if g.known[f] == nil {
		g.known[f] = g.merge(node{n.op, n.word, n.k, g.knowing(n.yes, test, held), g.knowing(n.no, test, held)})
	}
	return g.known[f]
}
