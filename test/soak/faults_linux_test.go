package soak

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/test/rig"
)

func TestClosedStandardStreams(t *testing.T) {
	each(t, func(b box) {
		for _, closed := range []string{"<&-", ">&-", "2>&-", "<&- >&- 2>&-"} {
			for _, w := range ways {
				// Nothing of the launcher's may have taken a stream's place.
				b.after("exec "+closed, w, "subject", "sh", `for fd in 0 1 2; do
					[ -c /proc/$$/fd/$fd ] || [ -p /proc/$$/fd/$fd ] || exit 1; done; exit 7`).Want(denied, "")
			}
			b.after("exec "+closed, way{line: run + "--ro missing"}, "subject").Want(125, "")
		}
		b.wantNoLitter()
	})
}

func TestDeletedWorkingDirectory(t *testing.T) {
	const deleted = "mkdir gone; cd gone; rmdir ../gone"
	each(t, func(b box) {
		for _, w := range ways {
			b.after(deleted, w, "subject").Want(125, "", "gosandbox: ", "working directory")
		}
		b.after(deleted, way{line: run + "-C " + b.Dir}, "subject").Want(denied, "")

		b.Mkdir("gone")
		b.launch(way{line: run + "--rw " + b.Dir + " -C gone"}, "subject", "sh", "rmdir ../gone").Want(0, "")
		b.wantNoLitter()
	})
}

// mount mounts until the returned function is called.
func (b box) mount(source, target, kind string, flags uintptr, options string) (unmount func()) {
	b.Helper()
	b.Must(unix.Mount(source, target, kind, flags, options))
	return func() { b.Must(unix.Unmount(target, unix.MNT_DETACH)) }
}

// closeSystemTmp makes the directories that a run falls back on read-only.
func (b box) closeSystemTmp() (reopen func()) {
	undo := []func(){b.mount(b.Outside, b.Outside, "", unix.MS_BIND, "")} // the canary stays writable
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		if _, err := os.Stat(dir); err == nil {
			undo = append([]func(){b.mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, "")}, undo...)
			b.Must(unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
		}
	}
	return func() {
		for _, unmount := range undo {
			unmount()
		}
	}
}

func TestUnusableTemporaryDirectory(t *testing.T) {
	each(t, func(b box) {
		// The namespace is this thread's alone, and ends with the test's goroutine.
		runtime.LockOSThread()
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			b.Skipf("needs the right to make a mount namespace: %v", err)
		}
		b.Must(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
		with := func(options string, f func()) {
			defer b.mount("tmpfs", b.Tmp, "tmpfs", 0, "size=16k,"+options)()
			f()
			b.wantNoLitter()
		}
		// With two inodes there is room for one of the two private directories.
		for options, cause := range map[string]string{"ro": "read-only", "nr_inodes=1": "no space", "nr_inodes=2": "no space"} {
			with(options, func() {
				b.launch(plain, "subject", "sh", "echo x >$TMPDIR/file").Want(0, "")
				defer b.closeSystemTmp()()
				for _, w := range supervised {
					b.launch(w, "subject").Want(125, "", "gosandbox: ", b.Tmp, cause, "TMPDIR")
				}
			})
		}
		with("nr_inodes=16", func() {
			for _, w := range supervised {
				b.launch(w, "subject", "sh", "cd $TMPDIR; head -c 99999 /dev/zero >file; while mkdir d; do cd d; done; exit 7").Want(denied, "", "No space")
			}
		})
	})
}

func TestEveryDescriptorLimit(t *testing.T) {
	const least, plenty = 3, 100
	each(t, func(b box) {
		for _, w := range ways {
			limit := least
			for !b.ranOrRefused(fmt.Sprint(w.name, " with ", limit, " descriptors"), b.after(fmt.Sprint("ulimit -n ", limit), w, "subject")) {
				if limit++; limit == plenty {
					b.Fatalf("%s does not work with %d descriptors", w.name, plenty)
				}
			}
			b.Logf("%s: refused from %d descriptors up, and works with %d", w.name, least, limit)
		}
	})
}

func TestACommandExhaustsTheSupervisorsDescriptors(t *testing.T) {
	const sessions = `i=0; while [ $i -lt 99 ] && setsid sh -c 'sleep 999 &'; do i=$((i+1)); done
		[ $i -gt 0 ] && [ $i -lt 99 ] && echo too many open files;`
	const then = `mkdir -p $TMPDIR/a/b/c/d/e/f/g/h
		chmod 600 $O/kept || echo refused
		setsid sleep 999 &
		` + run + `subject; echo $?`
	each(t, func(b box) {
		rig.Need(b, "setsid")
		kept := b.Write(b.Outside+"/kept", "")
		for _, hoarder := range [][]string{{"subject", "hoard", then}, {"subject", "sh", sessions + then}} {
			r := b.after("ulimit -n 48", plain, hoarder...)
			inner, ok := strings.CutPrefix(r.Stdout, "too many open files\nrefused\n")
			if !ok || r.Status != 0 || inner != "125\n" && inner != fmt.Sprintln(denied) {
				b.Errorf("%s: status %d, stdout %q, stderr %.300q", hoarder[1], r.Status, r.Stdout, r.Stderr)
			}
			if info, err := os.Stat(kept); err != nil || info.Mode() == 0o600 {
				b.Errorf("%s: the file outside was changed: %v", hoarder[1], err)
			}
		}
	})
}
