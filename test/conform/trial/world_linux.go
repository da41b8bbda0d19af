package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// choice is an argument, with a label that is the same in every run.
type choice struct {
	label string
	value uintptr
}

// world is files of every kind, all inside the working directory or nameless,
// and the ways to name them.
type world struct {
	watched     []int
	descriptors []choice
	paths       []choice
	// magic paths end in a link in /proc, which itself is outside every grant.
	magic []choice
}

const badPointer = 8

func open(dir int, name string, flags int) int { return must(unix.Openat(dir, name, flags, 0o700)) }

func newWorld() *world {
	const here, create = unix.AT_FDCWD, unix.O_CREAT | unix.O_RDWR
	w, dir := new(world), must(os.Getwd())
	check(os.Mkdir("dir", 0o700))
	for link, to := range map[string]string{"link": "file", "dirlink": "dir", "dangling": "absent", "loop": "loop",
		"absolute": dir + "/file", "dir/up": "../file", "slashed": "dir/", "through": "/proc/self/cwd/file"} {
		check(os.Symlink(to, link))
	}
	check(unix.Mkfifo("fifo", 0o600))
	check(unix.Mknod("socket", unix.S_IFSOCK|0o600, 0))
	var pipe [2]int
	check(unix.Pipe(pipe[:]))
	master := open(here, "/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY)
	check(unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	terminal := fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(master, unix.TIOCGPTN)))
	deep, long := open(here, ".", unix.O_RDONLY), strings.Repeat("d", unix.NAME_MAX)
	for range 20 { // past PATH_MAX
		check(unix.Mkdirat(deep, long, 0o700))
		deep = open(deep, long, unix.O_RDONLY)
	}
	check(unix.Symlinkat("file", deep, "link"))
	check(os.Mkdir("removed", 0o700))

	w.hold("file", open(here, "file", create))
	w.hold("inner", open(here, "dir/file", create))
	w.hold("read-only", open(here, "file", unix.O_RDONLY))
	w.hold("write-only", open(here, "file", unix.O_WRONLY))
	w.hold("dir", open(here, "dir", unix.O_RDONLY))
	for _, name := range []string{"file", "dir", "link", "dirlink", "dangling", "fifo", "socket"} {
		w.hold("handle-"+name, open(here, name, unix.O_PATH|unix.O_NOFOLLOW))
	}
	w.hold("fifo", open(here, "fifo", unix.O_RDWR))
	w.hold("unlinked", open(here, "unlinked", create))
	w.hold("removed", open(here, "removed", unix.O_RDONLY))
	w.hold("tmpfile", open(here, ".", unix.O_TMPFILE|unix.O_RDWR))
	w.hold("memfd", must(unix.MemfdCreate("m", 0)))
	w.hold("pipe", pipe[0])
	// A new socket has the times of whichever one had its memory before.
	socket := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))[0]
	check(unix.UtimesNanoAt(socket, "", nil, unix.AT_EMPTY_PATH))
	w.hold("socket", socket)
	w.hold("terminal", open(here, terminal, unix.O_RDWR|unix.O_NOCTTY))
	w.hold("deep", deep)
	w.hold("deep-file", open(deep, "file", create))
	w.watched = append(w.watched, open(here, ".", unix.O_PATH))
	check(os.Remove("unlinked"))
	check(os.Remove("removed"))
	w.descriptors = append(w.descriptors, choice{"closed", 999}, choice{"-1", ^uintptr(0)})

	for name := range strings.FieldsSeq(`file file file file/ file/. ./file dir dir/ dir// dir/. dir/file dir/../file dir/up link link/
		dirlink dirlink/ dirlink/file dirlink/up slashed slashed/file dangling dangling/ loop loop/x absolute through fifo socket absent absent/x .
		/proc/self/cwd/file /proc/thread-self/cwd/link /proc/self/cwd/ /proc/self/fd/999 /dev/fd/999 /proc/self/fd/03`) {
		w.paths = append(w.paths, choice{name, text(name)})
	}
	w.paths = append(w.paths, choice{"empty", text("")}, choice{"empty", text("")}, choice{"null", 0}, choice{"bad", badPointer},
		choice{"$PWD/file", text(dir + "/file")}, choice{"root/$PWD/link", text("/proc/self/root" + dir + "/link")}, choice{"terminal", text(terminal)},
		choice{"long-name", text(long + "d")}, choice{"long-path", text(strings.Repeat("./", unix.PathMax/2) + "file")},
		choice{"longest-path", text(strings.Repeat("/", unix.PathMax-len(dir)-6) + dir + "/file")})
	return w
}

func (w *world) hold(label string, fd int) {
	w.watched = append(w.watched, fd)
	w.descriptors = append(w.descriptors, choice{label, uintptr(fd)})
	for i, dir := range []string{"/proc/self/fd/", "/dev/fd/", "/proc/thread-self/fd/", fmt.Sprintf("/proc/%d/fd/", os.Getpid())} {
		w.magic = append(w.magic, choice{fmt.Sprintf("proc%d/%s", i, label), text(fmt.Sprint(dir, fd))})
	}
	w.magic = append(w.magic, choice{"dev/" + label + "/file", text(fmt.Sprintf("/dev/fd/%d/file", fd))})
}

// state is all the metadata of every file. A time that was not chosen is left out.
func (w *world) state() (lines []string) {
	chosen := func(t unix.Timespec) unix.Timespec {
		if t.Sec > 1e6 {
			return unix.Timespec{}
		}
		return t
	}
	for _, fd := range w.watched {
		var st unix.Stat_t
		check(unix.Fstat(fd, &st))
		var value [8]byte
		size, _ := unix.Fgetxattr(fd, "user.a", value[:])
		flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
		if st.Mode&unix.S_IFMT != unix.S_IFREG { // a lookup reads a link
			st.Size, st.Atim = 0, unix.Timespec{}
		}
		lines = append(lines, fmt.Sprintf("%o %d:%d %d %v %v %d%q %x", st.Mode, st.Uid, st.Gid, st.Size, chosen(st.Atim), chosen(st.Mtim), size, value, flags))
	}
	return lines
}
