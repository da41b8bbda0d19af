package filter

import "golang.org/x/sys/unix"

// Run evaluates a program for a call.
func Run(program []unix.SockFilter, arch uint32, nr int, args [6]uint64) uint32 {
	d := data{uint32(nr), arch}
	for i, arg := range args {
		d[offsetArgs/4+2*i], d[offsetArgs/4+2*i+1] = uint32(arg), uint32(arg>>32)
	}
	return run(program, &d)
}

// Identity gives each class its own number as its action.
func Identity() *Actions {
	var a Actions
	for class := range a {
		a[class] = Action(class)
	}
	return &a
}
