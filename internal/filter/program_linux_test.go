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
func checkedIn(t *testing.T, arch string) (nodes, spans [][]uint32, names map[int]string) {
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
	rows := func(decl int) (all [][]uint32) {
		for _, e := range elements(decl) {
			var row []uint32
			for _, field := range e.(*ast.CompositeLit).Elts {
				row = append(row, uint32(number(field)))
			}
			all = append(all, row)
		}
		return all
	}
	names = map[int]string{}
	for _, e := range elements(3) {
		entry := e.(*ast.KeyValueExpr)
		names[int(number(entry.Key))], _ = strconv.Unquote(entry.Value.(*ast.BasicLit).Value)
	}
	return rows(2), rows(1), names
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

// identity gives each class an action of its own.
func identity() *filter.Actions {
	var a filter.Actions
	for class := range a {
		a[class] = filter.Action(class)
	}
	return &a
}

func TestProgramsBehaveAsTheTable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	// Where classes act alike, tests are left out. Try many ways of that.
	policies := []*filter.Actions{identity()}
	for i := range 12 {
		var a filter.Actions
		for class := range filter.Classes {
			a[class] = filter.Action(rng.IntN(2 + i/3))
		}
		policies = append(policies, &a)
	}
	for _, arch := range table.Arches() {
		nodes, spans, names := checkedIn(t, arch.Name)
		var programs [][]unix.SockFilter
		for _, a := range policies {
			programs = append(programs, filter.LayOut(nodes, spans, arch.Audit, a))
		}
		check := func(audit uint32, nr int, args [6]uint64, want filter.Class) {
			for i, program := range programs {
				if got := filter.Run(program, audit, nr, args); got != policies[i][want] {
					t.Fatalf("%s, policy %d: call %d %s%#x gets action %d, but its class is %d; run make generate", arch.Name, i, nr, names[nr], args, got, want)
				}
			}
			if got := filter.Classify(audit, nr, args); arch.Name == runtime.GOARCH && got != want {
				t.Fatalf("the supervisor takes call %d %s%#x for class %d, not %d", nr, names[nr], args, got, want)
			}
		}
		all := table.Rows(arch)
		for nr := range 600 {
			rows := slices.DeleteFunc(slices.Clone(all), func(r table.Row) bool { return !slices.Contains(r.Calls, names[nr]) })
			for _, row := range append(rows, table.Row{}) {
				for range 10 + 1000*len(row.Tests) {
					args := nearMatch(rng, row.Tests)
					check(arch.Audit, nr, args, classOf(rows, args))
				}
			}
			const x32 = 0x40000000
			check(unix.AUDIT_ARCH_I386, nr, [6]uint64{}, filter.Unknown)
			check(arch.Audit, nr|x32, [6]uint64{}, filter.Unknown)
		}
	}
}

func TestExceptionsComeFirst(t *testing.T) {
	arches := table.Arches()
	arch := arches[slices.IndexFunc(arches, func(a table.Arch) bool { return a.Name == runtime.GOARCH })].Audit
	own := filter.Exception{Number: unix.SYS_KILL, First: 42, Action: filter.Allow}
	denied := filter.Exception{Number: unix.SYS_UNAME, Action: filter.Refuse(unix.EPERM)}
	main, stacked := identity().Program(own, denied), filter.Only(denied)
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
		if got := filter.Run(c.program, c.arch, c.nr, [6]uint64{c.first}); got != c.want {
			t.Errorf("call %d(%d) on %#x: got %#x, want %#x", c.nr, c.first, c.arch, got, c.want)
		}
	}
}
