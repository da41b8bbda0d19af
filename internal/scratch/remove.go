package scratch

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// deepest is how many directories are open at once. What lies deeper is moved
// up to the top, so neither depth nor the length of a path is a limit.
const deepest = 24

var errStopped = errors.New("stopped")

// removeTree removes the directory that is open as top. It follows no link, and
// overrides whatever modes the command left. It gives up when stop says so.
func removeTree(top int, path string, stop func() bool) error {
	if err := unix.Rmdir(path); err == nil {
		return nil
	}
	return removeFull(top, path, stop)
}

// removeFull is apart so that an empty directory does not grow the stack for its buffer.
func removeFull(top int, path string, stop func() bool) error {
	r := remover{top: top, stop: stop, buffer: make([]byte, 32<<10)}
	for again := true; again; again = r.hoisted {
		r.hoisted = false
		if err := r.empty(top, 0); err != nil {
			return err
		}
	}
	if err := unix.Rmdir(path); err != unix.ENOENT {
		return err
	}
	return nil
}

type remover struct {
	top     int
	stop    func() bool
	buffer  []byte
	hoisted bool
	serial  int
}

func (r *remover) empty(dir, depth int) error {
	_ = unix.Fchmod(dir, 0o700)
	names, err := list(dir, r.buffer)
	for _, name := range names {
		if r.stop != nil && r.stop() {
			return errStopped
		}
		if unix.Unlinkat(dir, name, 0) == nil || unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) == nil {
			continue
		}
		if failure := r.descend(dir, name, depth+1); failure != nil && failure != unix.ENOENT {
			err = failure
		}
	}
	return err
}

func (r *remover) descend(dir int, name string, depth int) error {
	fd, err := unix.Openat(dir, name, dirFlags, 0)
	if err == unix.EACCES && makeSearchable(dir, name) == nil {
		fd, err = unix.Openat(dir, name, dirFlags, 0)
	}
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if depth == deepest {
		_ = unix.Fchmod(fd, 0o700)
		for err = unix.EEXIST; err == unix.EEXIST || err == unix.ENOTEMPTY || err == unix.ENOTDIR; r.serial++ {
			err = unix.Renameat(dir, name, r.top, strconv.Itoa(r.serial))
		}
		r.hoisted = r.hoisted || err == nil
		return err
	}
	if err := r.empty(fd, depth); err != nil {
		return err
	}
	return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}

func list(dir int, buffer []byte) (names []string, err error) {
	if _, err := unix.Seek(dir, 0, 0); err != nil {
		return nil, err
	}
	for {
		n, err := unix.ReadDirent(dir, buffer)
		if n <= 0 {
			if err == unix.ENOENT { // the command removed it itself
				err = nil
			}
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}
