package launch

import "golang.org/x/sys/unix"

const (
	queuedBytes = 0x4004667f // FIONREAD
	resources   = unix.RLIMIT_NOFILE + 1
)

func sandboxExec() string { return "/usr/bin/sandbox-exec" }

func sameUser(fd int) bool {
	peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	return err == nil && int(peer.Uid) == unix.Geteuid()
}
