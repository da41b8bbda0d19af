package filter

import "golang.org/x/sys/unix"

// Classes is how many there are.
const Classes = int(classes)

func dataOf(arch uint32, nr int, args [6]uint64) *data {
	d := data{uint32(nr), arch}
	for i, arg := range args {
		d[offsetArgs/4+2*i], d[offsetArgs/4+2*i+1] = uint32(arg), uint32(arg>>32)
	}
	return &d
}

// Classify is the class that the supervisor sees for a call.
func Classify(arch uint32, nr int, args [6]uint64) Class { return classify(dataOf(arch, nr, args)) }

// Run evaluates a program for a call, as the kernel would.
func Run(program []unix.SockFilter, arch uint32, nr int, args [6]uint64) Action {
	d := dataOf(arch, nr, args)
	var a uint32
	for pc := 0; ; pc++ {
		switch in := program[pc]; {
		case in.Code == OpReturn:
			return Action(in.K)
		case in.Code == OpLoad:
			a = d[in.K/4]
		case in.Code == OpAnd:
			a &= in.K
		case in.Code == OpJump:
			pc += int(in.K)
		case holds(in.Code, a, in.K):
			pc += int(in.Jt)
		default:
			pc += int(in.Jf)
		}
	}
}

// LayOut makes the program for a generated file's tables.
func LayOut(nodeRows, spanRows [][]uint32, arch uint32, a *Actions) []unix.SockFilter {
	var graph []node
	var calls []span
	for _, n := range nodeRows {
		graph = append(graph, node{uint16(n[0]), uint16(n[1]), n[2], n[3], uint16(n[4]), uint16(n[5])})
	}
	for _, s := range spanRows {
		calls = append(calls, span{uint16(s[0]), uint16(s[1])})
	}
	return layOut(graph, calls, arch, a)
}
