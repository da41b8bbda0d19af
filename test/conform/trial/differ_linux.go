package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// form is a system call, and the kind of each of its arguments.
type form struct {
	name   string
	number uintptr
	args   string
}

func forms() []form {
	return append(legacyForms(),
		form{"fchmod", unix.SYS_FCHMOD, "fd mode"},
		form{"fchmodat", unix.SYS_FCHMODAT, "dir path mode"},
		form{"fchmodat2", unix.SYS_FCHMODAT2, "dir path mode at"},
		form{"fchown", unix.SYS_FCHOWN, "fd id id"},
		form{"fchownat", unix.SYS_FCHOWNAT, "dir path id id at"},
		form{"utimensat", unix.SYS_UTIMENSAT, "dir path times at"},
		form{"futimens", unix.SYS_UTIMENSAT, "fd null times at"},
		form{"setxattr", unix.SYS_SETXATTR, "path name value size how"},
		form{"lsetxattr", unix.SYS_LSETXATTR, "link name value size how"},
		form{"fsetxattr", unix.SYS_FSETXATTR, "fd name value size how"},
		form{"removexattr", unix.SYS_REMOVEXATTR, "path name"},
		form{"lremovexattr", unix.SYS_LREMOVEXATTR, "link name"},
		form{"fremovexattr", unix.SYS_FREMOVEXATTR, "fd name"},
		form{"truncate", unix.SYS_TRUNCATE, "path length"},
		form{"setflags", unix.SYS_IOCTL, "fd setflags flags"},
		form{"fssetxattr", unix.SYS_IOCTL, "fd fssetxattr xflags"},
	)
}

func numbers(values ...int64) (choices []choice) {
	for _, v := range values {
		choices = append(choices, choice{fmt.Sprintf("%#x", v), uintptr(v)})
	}
	return choices
}

func pointers[T any](values ...T) (choices []choice) {
	for _, v := range values {
		choices = append(choices, choice{fmt.Sprint(v), pin(&v)})
	}
	return append(choices, choice{"null", 0}, choice{"bad", badPointer})
}

func (w *world) arguments() map[string][]choice {
	const now, omit, extents, noDump, noAtime = unix.UTIME_NOW, unix.UTIME_OMIT, 0x80000, 0x40, 0x80
	var names []choice
	for _, name := range []string{"user.a", "user.a", "user.a", "user.a", "user.b", "", "user.", "odd.a", "user." + strings.Repeat("n", 251)} {
		names = append(names, choice{fmt.Sprintf("%.8q", name), text(name)})
	}
	return map[string][]choice{
		"fd":     w.descriptors,
		"dir":    slices.Concat(w.descriptors, slices.Repeat([]choice{{"cwd", cwd}, w.descriptor("deep"), {"cwd", cwd}}, 10)),
		"path":   slices.Concat(w.paths, w.paths, w.paths, w.magic),
		"link":   w.paths,
		"null":   numbers(0),
		"mode":   numbers(0o700, 0o755, 0o777, 0o1770, 0o711, 0o500, 0o170750, 1<<32|0o707),
		"id":     numbers(-1, -1, int64(os.Getuid()), int64(os.Getuid()), 1<<32-1, 1234),
		"at":     numbers(0, 0, 0, unix.AT_SYMLINK_NOFOLLOW, unix.AT_EMPTY_PATH, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, 1<<32, 1),
		"length": numbers(0, 1, 5000, -1),
		"times": pointers([4]int64{1, 2, 3, 4}, [4]int64{5, 999999, 6, 0}, [4]int64{-7, 0, 8, 999999999}, [4]int64{0, now, 0, now},
			[4]int64{0, omit, 0, omit}, [4]int64{9, 0, 0, omit}, [4]int64{0, now, 10, 0}, [4]int64{1, -1, 1, 0}, [4]int64{1, 0, 1, 1e9}),
		"seconds":    pointers([2]int64{11, 12}, [2]int64{-13, 0}),
		"name":       append(names, choice{"bad", badPointer}),
		"value":      pointers([4]byte{1}, [4]byte{2}, [4]byte{3}, [4]byte{4}, [4]byte{5}),
		"size":       numbers(0, 1, 4, 4, 4, 65537),
		"how":        numbers(0, 0, 0, unix.XATTR_CREATE, unix.XATTR_REPLACE, 3, 4),
		"setflags":   numbers(unix.FS_IOC_SETFLAGS),
		"flags":      pointers[uint32](extents, extents|noDump, extents|noAtime),
		"fssetxattr": numbers(0x401c5820),
		"xflags":     pointers([7]uint32{}, [7]uint32{0x80}, [7]uint32{0x40}),
	}
}

func (w *world) descriptor(label string) choice {
	return w.descriptors[slices.IndexFunc(w.descriptors, func(c choice) bool { return c.label == label })]
}

func older(version ...int) bool {
	var system unix.Utsname
	check(unix.Uname(&system))
	running := make([]int, 2)
	must(fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &running[0], &running[1]))
	return slices.Compare(running, version) < 0
}

// differ prints a line for each call: its arguments, its errno and what changed.
func differ(seed uint64, calls int) {
	w, random, out := newWorld(), rand.New(rand.NewPCG(seed, 0)), bufio.NewWriter(os.Stdout)
	all, arguments, before := forms(), w.arguments(), w.state()
	// The supervisor answers as the newest kernels do. Older ones lack a call, and
	// differ in which of two faults they report.
	if older(6, 6) {
		all = slices.DeleteFunc(all, func(f form) bool { return f.name == "fchmodat2" })
	}
	if older(6, 13) {
		for kind, good := range map[string]int{"name": 5, "value": 5, "size": 5, "how": 6} {
			arguments[kind] = arguments[kind][:good]
		}
	}
	for range calls {
		f := all[random.IntN(len(all))]
		line, args, magic := f.name, []uintptr{}, false
		for kind := range strings.FieldsSeq(f.args) {
			c := arguments[kind][random.IntN(len(arguments[kind]))]
			if magic = magic || slices.Contains(w.magic, c); magic && kind == "at" {
				c = numbers(int64(c.value &^ unix.AT_SYMLINK_NOFOLLOW))[0]
			}
			line, args = line+" "+c.label, append(args, c.value)
		}
		errno := call(f.number, args...)
		if line += " = " + unix.ErrnoName(errno); errno == 0 {
			line += "0"
		}
		after := w.state()
		for i := range after {
			if after[i] != before[i] {
				line += fmt.Sprintf("; file %d is %s", i, after[i])
			}
		}
		before = after
		must(fmt.Fprintln(out, line))
	}
	check(out.Flush())
}
