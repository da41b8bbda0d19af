package scratch

import (
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

// Terminals is the pseudo-terminals that the command made. /dev/pts stays
// closed, since the user's other terminals are there too.
type Terminals struct {
	mu sync.Mutex
	// slaves holds a handle by number. A handle goes stale with its terminal,
	// and never leads to the next one that gets the number.
	slaves map[string]int
}

// ioctl answers the two that a master's holder makes before it uses the slave.
func (t *Terminals) ioctl(c *filter.Call) filter.Reply {
	number, ok := t.adopt(c)
	if !ok || uint32(c.Args[1]) != unix.TIOCGPTPEER {
		return filter.Continue()
	}
	fd, err := t.open(number, c.Int(2))
	return give(fd, c.Int(2), err)
}

// adopt records the terminal whose master is the caller's first argument.
func (t *Terminals) adopt(c *filter.Call) (number string, ok bool) {
	master := func() (uint64, bool) {
		info := filter.ReadStatus(c.Proc("fdinfo/" + strconv.Itoa(c.Int(0))))
		index, isMaster := info.Field("tty-index", 10)
		mount, _ := info.Field("mnt_id", 10)
		// A master from another devpts has a number that means nothing in ours.
		return index, isMaster && (onMount(c.Proc("root/dev/ptmx"), mount) || onMount(c.Proc("root/dev/pts"), mount))
	}
	index, ok := master()
	if !ok {
		return "", false
	}
	number = strconv.FormatUint(index, 10)
	slave, err := unix.Open("/dev/pts/"+number, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", false
	}
	// The caller holds that number's master at a time when the handle is live.
	var st unix.Stat_t
	if again, ok := master(); !ok || again != index || c.Check() != nil || unix.Fstat(slave, &st) != nil || st.Nlink == 0 {
		_ = unix.Close(slave)
		return "", false
	}
	t.forget(func(old *unix.Stat_t) bool { return old.Nlink == 0 })
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.slaves[number]; known {
		_ = unix.Close(slave)
	} else if t.slaves == nil {
		t.slaves = map[string]int{number: slave}
	} else {
		t.slaves[number] = slave
	}
	return number, true
}

func onMount(path string, mount uint64) bool {
	var st unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &st) == nil && st.Mnt_id == mount
}

func (t *Terminals) forget(stale func(*unix.Stat_t) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for number, slave := range t.slaves {
		var st unix.Stat_t
		if unix.Fstat(slave, &st) != nil || stale(&st) {
			_ = unix.Close(slave)
			delete(t.slaves, number)
		}
	}
}

// live is the status of one of our terminals that still exists.
func (t *Terminals) live(number string) (st unix.Stat_t, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slave, ok := t.slaves[number]
	return st, ok && unix.Fstat(slave, &st) == nil && st.Nlink > 0
}

func (t *Terminals) has(number string) bool {
	_, ok := t.live(number)
	return ok
}

// Owns reports whether a file is one of the terminals.
func (t *Terminals) Owns(file *unix.Stat_t) bool {
	st, ok := t.live(strconv.Itoa(int(unix.Minor(file.Rdev))))
	return ok && st.Dev == file.Dev && st.Ino == file.Ino
}

func (t *Terminals) open(number string, flags int) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slave, ok := t.slaves[number]
	if !ok {
		return -1, unix.EIO
	}
	return reopen(slave, flags)
}
