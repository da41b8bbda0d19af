package darwin

import (
	"path"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const terminalPrefix = "/dev/tty"

func pathOf(fd int) string {
	var name [maxPath]byte
	// unix.FcntlInt would take the address as an integer, which a moving stack outdates.
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), unix.F_GETPATH, uintptr(unsafe.Pointer(&name))); errno != 0 {
		return ""
	}
	return unix.ByteSliceToString(name[:])
}

// onDisk asks the kernel how it spells a canonical path. The last names stay as
// they are if they cannot be opened, and so does a file that has other names.
func onDisk(name string) string {
	if name == "/" || strings.HasPrefix(name, "/dev/") {
		return name
	}
	if fd, err := unix.Open(name, unix.O_EVTONLY|unix.O_SYMLINK|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		defer func() { _ = unix.Close(fd) }()
		var st unix.Stat_t
		if found := pathOf(fd); found != "" && unix.Fstat(fd, &st) == nil &&
			(st.Mode&unix.S_IFMT == unix.S_IFDIR || st.Nlink == 1 || strings.EqualFold(found, name)) {
			return found
		}
	}
	return path.Join(onDisk(path.Dir(name)), path.Base(name))
}
