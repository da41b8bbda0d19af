package scratch

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
)

// makeSearchable opens up a directory, and never what a link leads to.
func makeSearchable(dir int, name string) error {
	fd, err := unix.Openat(dir, name, dirFlags|unix.O_PATH, 0)
	if err != nil {
		return err
	}
	f := beneath.File{FD: fd}
	defer f.Close()
	return unix.Chmod(f.Link(), 0o700)
}
