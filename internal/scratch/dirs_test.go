package scratch

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// newBase is a directory with a short name. Root's tests go on as an ordinary
// user, whom modes can stop.
func newBase(t *testing.T) string {
	if os.Geteuid() == 0 {
		must(t, syscall.Seteuid(65534))
		t.Cleanup(func() { must(t, syscall.Seteuid(0)) })
	}
	base, err := os.MkdirTemp("/tmp", "scratch")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(base)) })
	return base
}

func newDirs(t *testing.T, base string) *Dirs {
	t.Helper()
	d, err := NewDirs(base, true)
	must(t, err)
	return d
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestRemove(t *testing.T) {
	for name, fill := range map[string]func(t *testing.T, dir, outside string){
		"empty": func(*testing.T, string, string) {},
		"gone":  func(t *testing.T, dir, _ string) { must(t, os.Remove(dir)) },
		"closed": func(t *testing.T, dir, _ string) {
			must(t, os.MkdirAll(dir+"/a/b", 0o700), os.WriteFile(dir+"/a/b/file", nil, 0),
				os.Chmod(dir+"/a/b", 0o500), os.Chmod(dir+"/a", 0), os.Chmod(dir, 0))
		},
		"links": func(t *testing.T, dir, outside string) {
			must(t, os.Symlink(outside, dir+"/dir"), os.Symlink(outside+"/kept", dir+"/file"),
				os.Link(outside+"/kept", dir+"/hard"), unix.Mkfifo(dir+"/fifo", 0))
		},
		"wide": func(t *testing.T, dir, _ string) {
			must(t, os.WriteFile(dir+"/file", nil, 0o600))
			for i := range 5000 {
				must(t, os.Link(dir+"/file", dir+"/"+strconv.Itoa(i)))
			}
		},
		"deep": func(t *testing.T, dir, _ string) {
			// These take the names to which deep directories are moved.
			must(t, os.WriteFile(dir+"/0", nil, 0), os.MkdirAll(dir+"/1/x", 0o700))
			at, err := unix.Open(dir, dirFlags, 0)
			for range 2000 {
				must(t, err, unix.Mkdirat(at, "level", 0o700))
				above := at
				at, err = unix.Openat(above, "level", dirFlags, 0)
				must(t, unix.Fchmod(above, 0), unix.Close(above))
			}
			must(t, err, unix.Close(at))
		},
	} {
		t.Run(name, func(t *testing.T) {
			base := newBase(t)
			outside := base + "/outside"
			must(t, os.Mkdir(outside, 0o750), os.WriteFile(outside+"/kept", nil, 0o400))
			d := newDirs(t, base)
			fill(t, d.Tmp, outside)
			must(t, d.Remove())
			if exists(d.Tmp) || exists(d.Home) {
				t.Error("a directory is left")
			}
			for path, mode := range map[string]fs.FileMode{outside: 0o750, outside + "/kept": 0o400} {
				if info, err := os.Stat(path); err != nil || info.Mode().Perm() != mode {
					t.Errorf("%s: %v, %v", path, info, err)
				}
			}
		})
	}
}

func TestLongBaseIsPassedOver(t *testing.T) {
	long := filepath.Join(newBase(t), strings.Repeat("x", longestBase))
	must(t, os.Mkdir(long, 0o700))
	d := newDirs(t, long)
	if must(t, d.Remove()); strings.Contains(d.Tmp, "xxxx") {
		t.Errorf("TMPDIR is %s", d.Tmp)
	}
}

func TestSweep(t *testing.T) {
	ended := exec.Command("true")
	must(t, ended.Run())
	dead, base := ended.Process.Pid, newBase(t)
	name := func(pid int, word string) string {
		return filepath.Join(base, prefix+strconv.Itoa(pid)+"."+wordFor(pid, word))
	}
	abandoned, closed, locked, link := name(dead, "a"), name(dead, "b"), name(dead, "c"), name(dead, "d")
	kept := []string{locked, name(os.Getpid(), "e"), filepath.Join(base, prefix+strconv.Itoa(dead)+".mine"), base + "/plain"}
	for _, dir := range append([]string{abandoned, closed}, kept...) {
		must(t, os.MkdirAll(dir+"/inner", 0o700))
	}
	lock, err := claim(unix.AT_FDCWD, locked)
	must(t, err, os.Chmod(closed, 0), os.Symlink("plain", link))
	d := newDirs(t, base)

	for i := range 2 * sweptAfterwards {
		must(t, os.WriteFile(abandoned+"/inner/"+strconv.Itoa(i), nil, 0o600))
	}
	if d.Sweep(func() bool { return true }); !exists(abandoned + "/inner") {
		t.Error("the sweep did not stop")
	}
	if d.Sweep(func() bool { return false }); exists(abandoned) || exists(closed) {
		t.Error("an abandoned directory is left")
	}
	for _, dir := range append(kept, link) {
		if !exists(dir + "/inner") {
			t.Errorf("%s was swept", dir)
		}
	}
	must(t, unix.Close(lock), d.Remove())
}
