package group

import (
	"cmp"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/wire"
)

// deadMan is pipes whose ends both send SIGKILL to their owner when the other
// closes. We hold both, so the kernel kills the owner however we end. It holds
// the owner itself and not its id, so a reused id is never hit.
type deadMan struct{ ends []int } // each pipe's read end, then its write end

// volleys is how many pipes a group gets. Unlike kill, a pipe's signal can miss
// a child that is forked just then; the next one very likely comes before that can fork.
const volleys = 4

// owner is struct f_owner_ex.
type owner struct{ kind, id int32 }

func newDeadMan(pipes int) (*deadMan, error) {
	d := &deadMan{make([]int, 0, 2*pipes)}
	for range pipes {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return d, err
		}
		d.ends = append(d.ends, ends[:]...)
	}
	return d, d.each(unix.F_SETSIG, int(unix.SIGKILL))
}

func (d *deadMan) each(command, arg int) (err error) {
	for _, end := range d.ends {
		_, failure := unix.FcntlInt(uintptr(end), command, arg)
		err = cmp.Or(err, failure)
	}
	return err
}

// aim takes a process id, or minus a group's. The group need not exist yet, if
// its leader does.
func (d *deadMan) aim(id int) error { return d.each(unix.F_SETOWN, id) }

func (d *deadMan) arm() error { return d.each(unix.F_SETFL, unix.O_ASYNC) }

// alive reports whether the owner is still there, if only as a zombie.
func (d *deadMan) alive() bool {
	if d == nil {
		return false
	}
	var o owner
	_, _, errno := unix.Syscall(unix.SYS_FCNTL, uintptr(d.ends[0]), unix.F_GETOWN_EX, uintptr(unsafe.Pointer(&o)))
	return errno == 0 && o.id != 0
}

// fire kills an owner that is a process.
func (d *deadMan) fire() {
	if d != nil && d.ends[1] >= 0 {
		_, _ = unix.FcntlInt(uintptr(d.ends[0]), unix.F_SETFL, unix.O_ASYNC)
		_ = unix.Close(d.ends[1])
		d.ends[1] = -1
	}
}

// discard frees the switch without firing it.
func (d *deadMan) discard() {
	if d != nil {
		_ = d.each(unix.F_SETFL, 0)
		d.close()
	}
}

// close frees the switch, which fires it if it is armed.
func (d *deadMan) close() {
	if d != nil {
		wire.CloseAll(d.ends)
	}
}

// enclose renumbers the ends so that inner's lie between those of d's one pipe.
// Whichever way the kernel then goes through a dead process's table, d fires first.
func (d *deadMan) enclose(inner *deadMan) (err error) {
	floor := d.ends[0]
	raise := func(end *int) {
		if *end < floor && err == nil {
			var moved int
			if moved, err = unix.FcntlInt(uintptr(*end), unix.F_DUPFD_CLOEXEC, floor); err == nil {
				_ = unix.Close(*end)
				*end = moved
			}
		}
		floor = *end
	}
	for i := range inner.ends {
		raise(&inner.ends[i])
	}
	raise(&d.ends[1])
	return err
}
