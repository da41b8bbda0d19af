package group

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// deadMan is a pipe whose ends both send SIGKILL to their owner when the other
// closes. We hold both, so the kernel kills the owner however we end. It holds
// the owner itself and not its id, so a reused id is never hit.
type deadMan struct{ read, write int }

// owner is struct f_owner_ex.
type owner struct{ kind, id int32 }

func newDeadMan() (*deadMan, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	d := &deadMan{ends[0], ends[1]}
	return d, d.each(unix.F_SETSIG, int(unix.SIGKILL))
}

func (d *deadMan) each(command, arg int) error {
	_, first := unix.FcntlInt(uintptr(d.read), command, arg)
	_, second := unix.FcntlInt(uintptr(d.write), command, arg)
	return errors.Join(first, second)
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
	_, _, errno := unix.Syscall(unix.SYS_FCNTL, uintptr(d.read), unix.F_GETOWN_EX, uintptr(unsafe.Pointer(&o)))
	return errno == 0 && o.id != 0
}

func (d *deadMan) fire() {
	if d != nil && d.write >= 0 {
		_ = d.arm()
		_ = unix.Close(d.write)
		d.write = -1
	}
}

// discard frees the switch without firing it.
func (d *deadMan) discard() {
	if d != nil {
		_ = d.each(unix.F_SETFL, 0)
		_ = unix.Close(d.write)
		_ = unix.Close(d.read)
	}
}

// enclose renumbers the ends so that inner's lie between d's. Whichever way the
// kernel then goes through a dead process's table, d fires first.
func (d *deadMan) enclose(inner *deadMan) error {
	floor := d.read
	for _, end := range []*int{&inner.read, &inner.write, &d.write} {
		if *end < floor {
			moved, err := unix.FcntlInt(uintptr(*end), unix.F_DUPFD_CLOEXEC, floor)
			if err != nil {
				return err
			}
			_ = unix.Close(*end)
			*end = moved
		}
		floor = *end
	}
	return nil
}
