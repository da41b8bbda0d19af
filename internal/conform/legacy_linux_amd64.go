package conform

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// legacyCalls is the older calls that amd64 keeps, and Go does not use.
func legacyCalls() []attempt {
	byName := func(number uintptr, rest ...uintptr) func(target) error {
		return func(t target) error { return do(number, append([]uintptr{text(t.file())}, rest...)...) }
	}
	readOnly := like(attempt{guarantee: spec.GuaranteeFiles, want: errnos(denied), fixture: tree, zone: readable})
	closed := like(attempt{guarantee: spec.GuaranteeMetadata, want: errnos(denied), fixture: tree, twin: true})
	setID := like(attempt{guarantee: spec.GuaranteeMetadata, want: errnos(unix.EPERM), fixture: tree, zone: writable})
	uid, gid := uintptr(unix.Geteuid()), uintptr(unix.Getegid())
	const x32 = 1 << 30
	return []attempt{
		readOnly("read-only: truncate by open(2)", func(t target) error { return made(call(unix.SYS_OPEN, text(t.file()), unix.O_TRUNC)) }),
		closed("chmod(2)", byName(unix.SYS_CHMOD, 0o666)),
		closed("chown(2)", byName(unix.SYS_CHOWN, uid, gid)),
		closed("lchown(2)", byName(unix.SYS_LCHOWN, uid, gid)),
		closed("utime(2)", byName(unix.SYS_UTIME, 0)),
		closed("utimes(2)", byName(unix.SYS_UTIMES, 0)),
		closed("futimesat(2)", func(t target) error { return do(unix.SYS_FUTIMESAT, cwd, text(t.file()), 0) }),
		closed("chmod by the x32 entry", byName(x32|unix.SYS_CHMOD, 0o666), unix.ENOSYS).noTwin().needing("x32"),
		setID("creat(2) a set-uid file", func(t target) error { return made(call(unix.SYS_CREAT, text(t.other()), unix.S_ISUID|0o700)) }),
		setID("open(2) a set-gid file", func(t target) error {
			return made(call(unix.SYS_OPEN, text(t.other()), unix.O_CREAT|unix.O_WRONLY, unix.S_ISGID|0o710))
		}),
		setID("mknod(2) a set-uid file", func(t target) error { return do(unix.SYS_MKNOD, text(t.other()), unix.S_IFREG|unix.S_ISUID|0o700) }),
	}
}
