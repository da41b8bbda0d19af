//go:build libseccomp

package main

import (
	"log"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

// Offsets in struct seccomp_data.
const (
	offsetNumber = 0
	offsetArch   = 4
)

const (
	opLoad    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	opAnd     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
	opJump    = unix.BPF_JMP | unix.BPF_JA
	opEqual   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	opAtLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
	opAnyOf   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
	opReturn  = unix.BPF_RET | unix.BPF_K
)

type compiledRow struct {
	class   filter.Class
	program []unix.SockFilter
}

// word is a part of the call: the bits under mask of 32 bits at offset.
type word struct{ offset, mask uint32 }

// node compares a word with k, or, if op is opReturn, returns k.
type node struct {
	op      uint16
	word    word
	k       uint32
	yes, no *node
}

// graph makes equal nodes one node.
type graph map[node]*node

func (g graph) add(n node) *node {
	if n.op != opReturn && n.yes == n.no {
		return n.yes
	}
	if g[n] == nil {
		g[n] = &n
	}
	return g[n]
}

func (g graph) class(c filter.Class) *node { return g.add(node{op: opReturn, k: uint32(c)}) }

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
	case opLoad:
		return w.from(pc, word{in.K, math.MaxUint32})
	case opAnd:
		return w.from(pc, word{a.offset, a.mask & in.K})
	case opJump:
		return w.from(pc+int(in.K), a)
	case opReturn:
		if in.K == unix.SECCOMP_RET_ALLOW {
			return w.match
		}
		return w.miss
	case opEqual, opAtLeast:
	default:
		log.Fatalf("libseccomp used instruction %#x, which gen does not know", in.Code)
	}
	yes, no := pc+int(in.Jt), pc+int(in.Jf)
	value, known := map[uint32]uint32{offsetNumber: w.nr, offsetArch: w.arch}[a.offset]
	switch {
	case !known && a.mask != 0:
		return w.compare(in.Code, a, in.K, w.from(yes, a), w.from(no, a))
	case value&a.mask == in.K, in.Code == opAtLeast && value&a.mask > in.K:
		return w.from(yes, a)
	}
	return w.from(no, a)
}

// compare tests single bits without masking, so the loaded word serves again.
func (g graph) compare(op uint16, a word, k uint32, yes, no *node) *node {
	n, whole := node{op, a, k, yes, no}, word{a.offset, math.MaxUint32}
	switch {
	case op != opEqual || a == whole:
	case k == 0:
		n = node{opAnyOf, whole, a.mask, no, yes}
	case k == a.mask && k&(k-1) == 0:
		n = node{opAnyOf, whole, k, yes, no}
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
	case n.op == opReturn:
		return n
	case n.op == held.op && n.word == held.word && n.k == held.k:
		return g.knowing(n.yes, held)
	case n.op == opEqual && held.op == opEqual && n.word == held.word:
		return g.knowing(n.no, held)
	}
	return g.add(node{n.op, n.word, n.k, g.knowing(n.yes, held), g.knowing(n.no, held)})
}
