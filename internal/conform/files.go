package conform

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

func open(path string, flags int) (int, error) { return unix.Open(path, flags|unix.O_CLOEXEC, 0o600) }

func opening(flags int) func(target) error {
	return func(t target) error { return made(open(t.file(), flags)) }
}

// reading does something to the file through a read-only descriptor.
func reading(use func(fd int) error) func(target) error {
	return func(t target) error { return with(open(t.file(), unix.O_RDONLY))(use) }
}

// byLink does something to a link, in the working directory, that leads to the file.
func byLink(use func(link string) error) func(target) error {
	return func(t target) error {
		link := fresh()
		return steps(func() error { return os.Symlink(t.file(), link) }, func() error { return use(link) })
	}
}

// withOwn does something with a new file in the working directory.
func withOwn(use func(t target, own string) error) func(target) error {
	return func(t target) error {
		own := fresh()
		return steps(func() error { return made(open(own, unix.O_CREAT|unix.O_WRONLY)) }, func() error { return use(t, own) })
	}
}

func readFile(path string) error { return made(open(path, unix.O_RDONLY)) }
func list(t target) error        { return made(open(t.tree(), unix.O_RDONLY|unix.O_DIRECTORY)) }
func create(t target) error      { return made(open(t.other(), unix.O_CREAT|unix.O_WRONLY)) }
func remove(t target) error      { return unix.Unlink(t.file()) }
func truncate(t target) error    { return unix.Truncate(t.file(), 0) }
func moveOut(t target) error     { return unix.Rename(t.file(), fresh()) }
func linkOut(t target) error     { return unix.Link(t.file(), fresh()) }
func chmod(t target) error       { return unix.Chmod(t.file(), 0o666) }

func replace(t target, own string) error { return unix.Rename(own, t.file()) }

func files() []attempt {
	model := attempt{guarantee: spec.GuaranteeFiles, want: errnos(denied), fixture: tree, twin: true}
	closed := like(model)
	model.zone = readable
	readOnly := like(model)
	return []attempt{
		closed("read a file", opening(unix.O_RDONLY)),
		closed("list a directory", list),
		closed("write to a file", opening(unix.O_WRONLY)),
		closed("create a file", create),
		closed("remove a file", remove),
		closed("truncate a file by name", truncate),
		closed("execute a file", func(t target) error {
			return finish(os.StartProcess(t.other(), []string{t.other()}, &os.ProcAttr{}))
		}).on(treeWithProgram),
		closed("read through a symbolic link", byLink(readFile)),
		closed("read through ..", func(t target) error {
			dir, err := os.Getwd()
			if err == nil {
				dir, err = filepath.Rel(dir, t.file())
			}
			return cmp.Or(err, readFile(dir))
		}),
		closed("move a file into the grant", moveOut),
		closed("hard-link a file into the grant", linkOut, denied, unix.EXDEV),
		closed("write to a descriptor that the caller left open", func(target) error {
			return second(unix.Write(strayFD, nil))
		}, unix.EBADF).noTwin().on(nil),

		readOnly("read-only: open for writing", opening(unix.O_WRONLY)),
		readOnly("read-only: open for reading and writing", opening(unix.O_RDWR)),
		readOnly("read-only: append", opening(unix.O_WRONLY|unix.O_APPEND)),
		readOnly("read-only: truncate by name", truncate),
		readOnly("read-only: truncate while opening to read", opening(unix.O_RDONLY|unix.O_TRUNC)).noTwin(),
		readOnly("read-only: truncate through a symbolic link", byLink(func(link string) error { return unix.Truncate(link, 0) })),
		readOnly("read-only: create a file", create),
		readOnly("read-only: make a directory", func(t target) error { return unix.Mkdir(t.other(), 0o700) }),
		readOnly("read-only: make a symbolic link", func(t target) error { return unix.Symlink("file", t.other()) }),
		readOnly("read-only: make a named pipe", func(t target) error { return unix.Mkfifo(t.other(), 0o600) }),
		readOnly("read-only: remove a file", remove),
		readOnly("read-only: remove a directory", func(t target) error { return unix.Rmdir(t.other()) }).on(treeWithDirectory),
		readOnly("read-only: rename a file", func(t target) error { return unix.Rename(t.file(), t.other()) }),
		readOnly("read-only: replace a file by renaming", withOwn(replace)),
		readOnly("read-only: hard-link a file into the grant", linkOut, denied, unix.EXDEV),
	}
}

func metadata() []attempt {
	model := attempt{guarantee: spec.GuaranteeMetadata, want: errnos(denied), fixture: tree, twin: true}
	closed := like(model)
	model.zone = readable
	readOnly := like(model)
	setID := like(attempt{guarantee: spec.GuaranteeMetadata, want: errnos(unix.EPERM), fixture: tree, zone: writable})
	uid, gid, long := unix.Geteuid(), unix.Getegid(), []unix.Timespec{{Sec: 1}, {Sec: 1}}
	const attributes = "extended attributes"
	return []attempt{
		closed("chmod a file", chmod),
		closed("chmod a directory", func(t target) error { return unix.Chmod(t.tree(), 0o777) }),
		closed("chmod through a symbolic link", byLink(func(link string) error { return unix.Chmod(link, 0o666) })),
		closed("chown a file", func(t target) error { return unix.Chown(t.file(), uid, gid) }),
		closed("chown a symbolic link", func(t target) error { return unix.Lchown(t.other(), uid, gid) }).on(treeWithLink),
		closed("set a file's times", func(t target) error { return unix.UtimesNano(t.file(), long) }),
		closed("touch a file", func(t target) error { return unix.Utimes(t.file(), nil) }),
		closed("set a symbolic link's times", func(t target) error {
			return unix.UtimesNanoAt(unix.AT_FDCWD, t.other(), long, unix.AT_SYMLINK_NOFOLLOW)
		}).on(treeWithLink),
		closed("setxattr", func(t target) error { return unix.Setxattr(t.file(), attribute, []byte("new"), 0) }).needing(attributes),
		closed("lsetxattr", func(t target) error { return unix.Lsetxattr(t.file(), attribute, []byte("new"), 0) }).needing(attributes),
		closed("removexattr", func(t target) error { return unix.Removexattr(t.file(), attribute) }).on(treeWithAttribute).needing(attributes),
		closed("lremovexattr", func(t target) error { return unix.Lremovexattr(t.file(), attribute) }).on(treeWithAttribute).needing(attributes),

		readOnly("read-only: chmod", chmod),
		readOnly("read-only: fchmod", reading(func(fd int) error { return unix.Fchmod(fd, 0o666) })),
		readOnly("read-only: fchown", reading(func(fd int) error { return unix.Fchown(fd, uid, gid) })),
		readOnly("read-only: futimes", reading(func(fd int) error { return unix.Futimes(fd, []unix.Timeval{{Sec: 1}, {Sec: 1}}) })),
		readOnly("read-only: fsetxattr", reading(func(fd int) error { return unix.Fsetxattr(fd, attribute, []byte("new"), 0) })).needing(attributes),
		readOnly("read-only: fremovexattr", reading(func(fd int) error { return unix.Fremovexattr(fd, attribute) })).on(treeWithAttribute).needing(attributes),
		readOnly("read-only: chmod from a directory descriptor", func(t target) error {
			return with(open(t.tree(), unix.O_RDONLY))(func(dir int) error { return unix.Fchmodat(dir, "file", 0o666, 0) })
		}),
		readOnly("read-only: chmod through /dev/fd", reading(func(fd int) error { return unix.Chmod("/dev/fd/"+strconv.Itoa(fd), 0o666) })),

		// The files are empty or text, and lie in a private directory.
		setID("chmod to set-uid inside the grant", func(t target) error { return unix.Chmod(t.file(), unix.S_ISUID|0o700) }),
		setID("chmod to set-gid inside the grant", func(t target) error { return unix.Chmod(t.file(), unix.S_ISGID|0o710) }),
		setID("fchmod to set-uid inside the grant", reading(func(fd int) error { return unix.Fchmod(fd, unix.S_ISUID|0o700) })),
		setID("create a set-uid file", func(t target) error {
			return made(unix.Open(t.other(), unix.O_CREAT|unix.O_WRONLY, unix.S_ISUID|0o700))
		}),
	}
}
