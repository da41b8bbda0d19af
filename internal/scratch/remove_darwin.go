package scratch

import "golang.org/x/sys/unix"

// makeSearchable opens up a directory, and never what a link leads to.
func makeSearchable(dir int, name string) error {
	return unix.Fchmodat(dir, name, 0o700, unix.AT_SYMLINK_NOFOLLOW)
}
