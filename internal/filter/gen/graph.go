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
type graph map[node]*node

func (g graph) add(n node) *node {
	if n.op != filter.OpReturn && n.yes == n.no {
		return n.yes
	}
	if g[n] == nil {
		g[n] = &n
	}
	return g[n]
}

func (g graph) class(c filter.Class) *node { return g.add(node{op: filter.OpReturn, k: uint32(c)}) }

// span is a run of call numbers with one decision.
type span struct {
	first    uint32
	decision *node
}

// join gives each call one decision, in which the first matching row wins.
func join(arch uint32, rows []compiledRow) (spans []span) {
	g := graph{}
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

// merge adds n. Rows that open with the same test then make it only once.
func (g graph) merge(n node) *node {
	same := func(other *node) bool { return other.op == n.op && other.word == n.word && other.k == n.k }
	if same(n.no) {
		n.no = n.no.no
	}
	n.yes = g.knowing(n.yes, &n)
	return g.add(n)
}

// knowing is what remains of a decision once a test is known to have held.
func (g graph) knowing(n, held *node) *node {
	switch {
	case n.op == filter.OpReturn:
		return n
	case n.op == held.op && n.word == held.word && n.k == held.k:
		return g.knowing(n.yes, held)
	case n.op == filter.OpEqual && held.op == filter.OpEqual && n.word == held.word:
		return g.knowing(n.no, held)
	}
	return g.add(node{n.op, n.word, n.k, g.knowing(n.yes, held), g.knowing(n.no, held)})
}
