package scratch

import (
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Sweep removes the directories that this user's killed supervisors left beside
// d. It runs beside the command and may be cut off at any point.
func (d *Dirs) Sweep(stop func() bool) {
	base, err := unix.Open(d.base, dirFlags, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(base) }()
	names, _ := list(base, make([]byte, 8<<10))
	for _, name := range names {
		if !abandoned(name) {
			continue
		}
		// The owner may live in another pid namespace, and then holds the lock.
		fd, err := claim(base, name)
		if err == unix.EACCES && makeSearchable(base, name) == nil {
			fd, err = claim(base, name)
		}
		if err == nil {
			_ = removeTree(fd, filepath.Join(d.base, name), stop)
			_ = unix.Close(fd)
		}
	}
}

// abandoned reports whether name is one that we give, by a process that is gone.
func abandoned(name string) bool {
	rest, ours := strings.CutPrefix(name, prefix)
	if !ours {
		return false
	}
	owner, word, _ := strings.Cut(rest, ".")
	pid, err := strconv.Atoi(owner)
	if err != nil || pid <= 0 || word != wordFor(pid, word) {
		return false
	}
	_, err = unix.Getpgid(pid)
	return err == unix.ESRCH
}

// wordFor ends a word in a check on the rest of the name, so that a directory
// which a user happened to name alike is not taken for one of ours.
func wordFor(pid int, word string) string {
	const random, digits = 5, 36 * 36 * 36 * 36
	word = (word + "00000")[:random]
	sum := uint64(pid)
	for _, b := range []byte(word) {
		sum = (sum ^ uint64(b)) * 0x100000001b3
	}
	return word + strconv.FormatUint(digits+sum>>8%digits, 36)[1:]
}
