package filter_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/filter/table"
)

// checkedIn reads an architecture's generated file, so that every host checks
// the programs of all.
func checkedIn(t *testing.T, arch string) (program []unix.SockFilter, names map[int]string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "zprogram_linux_"+arch+".go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	number := func(e ast.Expr) uint64 {
		n, err := strconv.ParseUint(e.(*ast.BasicLit).Value, 0, 32)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	elements := func(decl int) []ast.Expr {
		return file.Decls[decl].(*ast.GenDecl).Specs[0].(*ast.ValueSpec).Values[0].(*ast.CompositeLit).Elts
	}
	for _, e := range elements(1) {
		field := func(i int) uint64 { return number(e.(*ast.CompositeLit).Elts[i].(*ast.KeyValueExpr).Value) }
		program = append(program, unix.SockFilter{Code: uint16(field(0)), Jt: uint8(field(1)), Jf: uint8(field(2)), K: uint32(field(3))})
	}
	names = map[int]string{}
	for _, e := range elements(2) {
		entry := e.(*ast.KeyValueExpr)
		names[int(number(entry.Key))], _ = strconv.Unquote(entry.Value.(*ast.BasicLit).Value)
	}
	return program, names
}

func classOf(rows []table.Row, args [6]uint64) filter.Class {
	for _, row := range rows {
		if !slices.ContainsFunc(row.Tests, func(t table.Test) bool {
			return args[t.Arg]&t.Mask != t.Value || t.NonNull && args[t.Arg] == 0
		}) {
			return row.Class
		}
	}
	return filter.Unknown
}

// nearMatch makes arguments that match the tests, or miss by one bit.
func nearMatch(rng *rand.Rand, tests []table.Test) (args [6]uint64) {
	for i := range args {
		args[i] = rng.Uint64() * uint64(rng.IntN(2))
	}
	for _, t := range tests {
		args[t.Arg] = args[t.Arg]&^t.Mask | t.Value
	}
	if rng.IntN(2) == 0 {
		args[rng.IntN(5)] ^= 1 << rng.IntN(64)
	}
	return args
}

func TestProgramsBehaveAsTheTable(t *testing.T) {
	for _, arch := range table.Arches() {
		program, names := checkedIn(t, arch.Name)
		all := table.Rows(arch)
		rng := rand.New(rand.NewPCG(1, 2))
		for nr := range 600 {
			rows := slices.DeleteFunc(slices.Clone(all), func(r table.Row) bool { return !slices.Contains(r.Calls, names[nr]) })
			for _, row := range append(rows, table.Row{}) {
				for range 10 + 1000*len(row.Tests) {
					args := nearMatch(rng, row.Tests)
					if got, want := filter.Class(filter.Run(program, arch.Audit, nr, args)), classOf(rows, args); got != want {
						t.Fatalf("%s: %s%#x is class %d, the table says %d; run make generate", arch.Name, names[nr], args, got, want)
					}
				}
			}
			const x32 = 0x40000000
			if filter.Run(program, unix.AUDIT_ARCH_I386, nr, [6]uint64{}) != 0 || filter.Run(program, arch.Audit, nr|x32, [6]uint64{}) != 0 {
				t.Fatalf("%s: call %d of a foreign ABI is not unknown", arch.Name, nr)
			}
		}
	}
}

func TestExceptionsComeFirst(t *testing.T) {
	arches := table.Arches()
	arch := arches[slices.IndexFunc(arches, func(a table.Arch) bool { return a.Name == runtime.GOARCH })].Audit
	own := filter.Exception{Number: unix.SYS_KILL, First: 42, Action: filter.Allow}
	denied := filter.Exception{Number: unix.SYS_UNAME, Action: filter.Refuse(unix.EPERM)}
	main, stacked := filter.Identity().Program(own, denied), filter.Only(denied)
	for _, c := range []struct {
		program []unix.SockFilter
		arch    uint32
		nr      int
		first   uint64
		want    filter.Action
	}{
		{main, arch, unix.SYS_KILL, 42, filter.Allow},
		{main, arch, unix.SYS_KILL, 43, filter.Action(filter.Signal)},
		{main, arch, unix.SYS_UNAME, 0, denied.Action},
		{main, unix.AUDIT_ARCH_I386, unix.SYS_KILL, 42, filter.Refuse(unix.ENOSYS)},
		{stacked, arch, unix.SYS_UNAME, 0, denied.Action},
		{stacked, arch, unix.SYS_KILL, 0, filter.Allow},
	} {
		if got := filter.Action(filter.Run(c.program, c.arch, c.nr, [6]uint64{c.first})); got != c.want {
			t.Errorf("call %d(%d) on %#x: got %#x, want %#x", c.nr, c.first, c.arch, got, c.want)
		}
	}
}
