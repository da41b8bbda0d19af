// Package table is the system call allow-list, as data. Only the generator
// and the tests import it; the binary holds the compiled programs.
package table

import (
	"strings"

	"gosandbox/internal/filter"
)

// Row puts calls whose arguments pass every test into a class. The first row
// that matches wins, and a call that matches none is filter.Unknown.
type Row struct {
	Class filter.Class
	Calls []string
	Tests []Test
}

// Test is a condition on one argument: that its bits under Mask equal Value,
// or, with NonNull, that it is not zero.
type Test struct {
	Arg         uint
	Mask, Value uint64
	NonNull     bool
}

// Arch is an architecture, with the open flags that differ on it.
type Arch struct {
	Name                string
	Audit               uint32
	Directory, NoFollow uint64
}

// Arches lists the architectures that have a program.
func Arches() []Arch {
	return []Arch{
		{Name: "amd64", Audit: 0xc000003e, Directory: 0o200000, NoFollow: 0o400000},
		{Name: "arm64", Audit: 0xc00000b7, Directory: 0o40000, NoFollow: 0o100000},
	}
}

// Rows is the whole table for one architecture.
func Rows(a Arch) []Row {
	var all []Row
	for _, part := range [][]Row{files(a), ioctls(), registers(a), processes(), sockets(), plain()} {
		all = append(all, part...)
	}
	return all
}

func row(class filter.Class, calls string, tests ...Test) Row {
	return Row{class, strings.Fields(calls), tests}
}

// is compares only the low half: the kernel ignores the rest of an int.
func is(arg uint, value uint64) Test { return bits(arg, 0xffffffff, value) }

func bits(arg uint, mask, value uint64) Test { return Test{Arg: arg, Mask: mask, Value: value} }
func has(arg uint, flags uint64) Test        { return bits(arg, flags, flags) }
func lacks(arg uint, flags uint64) Test      { return bits(arg, flags, 0) }
func nonNull(arg uint) Test                  { return Test{Arg: arg, NonNull: true} }

// each makes one row for each value of an argument.
func each(class filter.Class, calls string, arg uint, values []uint64, tests ...Test) []Row {
	var rows []Row
	for _, v := range values {
		rows = append(rows, row(class, calls, append([]Test{is(arg, v)}, tests...)...))
	}
	return rows
}
