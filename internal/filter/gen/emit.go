//go:build libseccomp

package main

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// emitter lays a graph out from the end, because jumps only go forward.
// Positions count from the end too.
type emitter struct {
	code    []unix.SockFilter
	entries map[entry]int
	loads   map[*node]bool // some way into the node arrives with another word
}

// entry is a way into a node, with its word loaded already or not.
type entry struct {
	node   *node
	loaded bool
}

func emit(root *node) []unix.SockFilter {
	e := emitter{entries: map[entry]int{}, loads: map[*node]bool{root: true}}
	e.findLoads(root, map[*node]bool{})
	e.place(root)
	slices.Reverse(e.code)
	return e.code
}

func (e *emitter) findLoads(n *node, seen map[*node]bool) {
	if n.op == opReturn || seen[n] {
		return
	}
	seen[n] = true
	for _, next := range []*node{n.yes, n.no} {
		e.loads[next] = e.loads[next] || next.word != n.word
		e.findLoads(next, seen)
	}
}

func (e *emitter) add(in unix.SockFilter) int {
	e.code = append(e.code, in)
	return len(e.code)
}

func (e *emitter) place(n *node) {
	if _, done := e.entries[entry{n, true}]; done {
		return
	}
	if n.op == opReturn {
		at := e.add(unix.SockFilter{Code: opReturn, K: n.k})
		e.entries[entry{n, true}], e.entries[entry{n, false}] = at, at
		return
	}
	e.place(n.yes)
	e.place(n.no)
	yes, no := e.near(entry{n.yes, n.yes.word == n.word}), e.near(entry{n.no, n.no.word == n.word})
	here := len(e.code)
	e.entries[entry{n, true}] = e.add(unix.SockFilter{Code: n.op, K: n.k, Jt: uint8(here - yes), Jf: uint8(here - no)})
	if !e.loads[n] {
		return
	}
	if n.word.mask != math.MaxUint32 {
		e.add(unix.SockFilter{Code: opAnd, K: n.word.mask})
	}
	e.entries[entry{n, false}] = e.add(unix.SockFilter{Code: opLoad, K: n.word.offset})
}

// near returns a position for to that a conditional jump can reach.
func (e *emitter) near(to entry) int {
	if distance := len(e.code) - e.entries[to]; distance >= math.MaxUint8 {
		e.entries[to] = e.add(unix.SockFilter{Code: opJump, K: uint32(distance)})
	}
	return e.entries[to]
}
