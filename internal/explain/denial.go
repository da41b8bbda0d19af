// Package explain watches what a run is denied, and says which flags would allow it.
package explain

import (
	"sync"

	"gosandbox/internal/spec"
)

// Kind is what a program tried to do.
type Kind string

// The kinds of denial.
const (
	Read     Kind = "read"
	List     Kind = "list"
	Execute  Kind = "execute"
	Write    Kind = "write"
	Create   Kind = "create"
	Remove   Kind = "remove" // or replace, or move or link elsewhere
	Metadata Kind = "metadata"
	Socket   Kind = "socket"
	Connect  Kind = "connect"
	Listen   Kind = "listen"
	Lookup   Kind = "lookup"
	Syscall  Kind = "syscall"

	// sorted takes back the UDP connects to a :PORT, which only sorted addresses.
	sorted Kind = "sorted"
)

// access is the grant that a kind needs, or Deny if it is not about files.
func (k Kind) access() spec.Access {
	switch k {
	case Read, List, Execute:
		return spec.Read
	case Write, Create, Remove, Metadata:
		return spec.Write
	}
	return spec.Deny
}

// Flag is an option and its value. The zero Flag is none.
type Flag struct{ Name, Value string }

// String spells the flag for pasting into a shell.
func (f Flag) String() string {
	switch {
	case f.Name == "":
		return ""
	case f.Value == "":
		return "--" + f.Name
	}
	return "--" + f.Name + " " + spec.Quote(f.Value)
}

// Denial is one thing that a program was refused.
type Denial struct {
	Kind    Kind
	Item    string // a canonical path, @name, proto://host:port, a name or a call
	Program string
	Rule    Flag // the user's own rule that refused it, if any
	Allow   Flag // for a Syscall or a Listen, what would allow it
}

// A log holds about this many bytes, of which each denial takes entryCost
// besides its text.
const (
	logBudget = 16 << 20
	entryCost = 256
)

// Log counts denials. The zero Log is empty, and it is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	counts  map[Denial]int
	order   []Denial
	size    int
	dropped int
}

// Add counts a denial.
func (l *Log) Add(d Denial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts[d] == 0 {
		if l.size >= logBudget {
			l.dropped++
			return
		}
		if l.counts == nil {
			l.counts = map[Denial]int{}
		}
		l.order, l.size = append(l.order, d), l.size+entryCost+len(d.Item)
	}
	l.counts[d]++
}
