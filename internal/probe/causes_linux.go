package probe

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// WhyNoNamespace says why making a mount namespace gave errno, and what would help.
func WhyNoNamespace(errno unix.Errno) (cause, remedy string) {
	for _, setting := range []struct{ name, value, wanted, note string }{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0", ", or give gosandbox an AppArmor profile that allows userns"},
		{"kernel.unprivileged_userns_clone", "0", "1", ""},
		{"user.max_user_namespaces", "0", "15000", ""},
		{"user.max_mnt_namespaces", "0", "15000", ""},
	} {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(setting.name, ".", "/"))
		if strings.TrimSpace(string(value)) == setting.value {
			return "this host forbids that: " + setting.name + " is " + setting.value,
				"allow it with sysctl -w " + setting.name + "=" + setting.wanted + setting.note
		}
	}
	if mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode != 0 {
		return "a seccomp filter around us forbids that, as a container's does (" + errno.Error() + ")",
			"in Docker, mount the path read-only from outside, or use --security-opt seccomp=unconfined"
	}
	return "this host forbids that (" + errno.Error() + ")", "allow unprivileged user namespaces"
}

// ForgetsInodes reports whether a file system may drop an inode, and a Landlock
// rule with it, as soon as nobody holds it open.
func ForgetsInodes(fs *unix.Statfs_t) bool {
	const zfs = 0x2fc12fc1
	switch fs.Type {
	case unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC:
		return true
	case zfs, unix.NFS_SUPER_MAGIC:
		return false
	}
	// QEMU's 9p gives the type of the server's file system, but a block as large as a message.
	return fs.Bsize > int64(unix.Getpagesize())
}
