package scratch

import (
	"bytes"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// sweptAfterwards is how many files a sweep may remove once the command is over.
const sweptAfterwards = 64

// Sweep removes the directories that this user's killed supervisors left beside
// d. It runs beside the command, and for a moment after that is over, so that
// even a series of very short runs gets it done.
func (d *Dirs) Sweep(over func() bool) {
	extra := sweptAfterwards
	stop := func() bool {
		if over() {
			extra--
		}
		return extra < 0
	}
	base, err := unix.Open(d.base, dirFlags, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(base) }()
	// A batch at a time, so that a crowded directory does not delay the exit.
	for buffer, more := make([]byte, 8<<10), true; more; more = !over() {
		n, _ := unix.ReadDirent(base, buffer)
		if n <= 0 {
			return
		}
		if !bytes.Contains(buffer[:n], []byte(prefix)) {
			continue
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if abandoned(name) {
				d.sweep(base, name, stop)
			}
		}
	}
}

func (d *Dirs) sweep(base int, name string, stop func() bool) {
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
