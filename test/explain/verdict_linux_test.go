package explain

import (
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/test/rig"
)

// world is four directories that hold the same things, with links between them.
type world struct {
	*rig.Box
	*rand.Rand
	top string
}

var (
	dirs    = []string{"a", "a/in", "b", "c"}
	entries = []string{"file", "file", "tool", "empty", "locked", "link", "dangling", "socket", "new", "new", "missing/new", "."}
)

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) build() {
	for _, dir := range dirs {
		at := w.top + "/" + dir
		w.Write(at+"/file", "text")
		w.Write(at+"/tool", "#!/bin/true\n")
		w.Mkdir(at + "/empty")
		w.Must(os.Chmod(w.Write(at+"/locked", ""), 0))
		w.Must(os.Symlink(w.top+"/"+pick(w, dirs...)+"/"+pick(w, "file", "tool", "empty"), at+"/link"))
		w.Must(os.Symlink(w.top+"/"+pick(w, dirs...)+"/new", at+"/dangling"))
		w.Must(os.Lchown(at+"/link", w.UID, -1))
		w.Must(os.Lchown(at+"/dangling", w.UID, -1))
		w.ServeUnix(at + "/socket")
	}
}

// policy has no rule inside a writable one, so it needs no namespace.
func (w *world) policy() (flags []string) {
	above := ""
	for _, dir := range dirs {
		flag := pick(w, "", "", "--ro", "--rw", "--deny")
		if dir == "a/in" && above == "--rw" {
			continue
		}
		if above = flag; flag != "" {
			flags = append(flags, flag, w.top+"/"+dir)
		} else if flag = pick(w, "", "--ro", "--rw", "--unix"); flag != "" {
			flags = append(flags, flag, w.top+"/"+dir+map[bool]string{true: "/socket", false: "/file"}[flag == "--unix"])
		}
	}
	return flags
}

func (w *world) path(names ...string) string {
	return pick(w, w.top, "../outside/"+w.top[len(w.Outside)+1:]) + "/" + pick(w, dirs...) + "/" + pick(w, names...)
}

func (w *world) call() []string {
	switch op := pick(w, "open", "open", "open", "open", "mkdir", "mkfifo", "symlink", "unlink", "rmdir", "rename", "link", "truncate", "chmod", "exec", "bind", "connect"); op {
	case "open":
		flags := pick(w, unix.O_RDONLY, unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR) |
			pick(w, 0, 0, 0, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL, unix.O_TRUNC, unix.O_NOFOLLOW, unix.O_DIRECTORY, unix.O_PATH)
		if flags == unix.O_RDONLY|unix.O_TRUNC { // which old kernels make us refuse everywhere
			flags = unix.O_RDONLY
		}
		return []string{op, w.path(entries...), strconv.Itoa(flags)}
	case "rename", "link":
		return []string{op, w.path("file", "tool", "link", "new"), w.path("file", "new", "new")}
	case "exec":
		return []string{op, w.path("tool", "tool", "link", "file", "new")}
	case "connect":
		return []string{op, w.path("socket", "socket", "file", "new")}
	default:
		return []string{op, w.path(entries...)}
	}
}

// A call is a denial exactly if it fails inside and works outside.
func TestVerdictsAgreeWithTheKernel(t *testing.T) {
	rounds := 120
	if n, err := strconv.Atoi(os.Getenv("GOSANDBOX_TEST_ROUNDS")); err == nil {
		rounds = n
	} else if testing.Short() {
		rounds = 30
	}
	rig.Each(t, func(b *rig.Box) {
		outcomes := map[bool]int{}
		w := &world{Box: b, Rand: rand.New(rand.NewPCG(9, uint64(min(b.UID, 1))))}
		for round, changed := 0, true; round < rounds; round++ {
			if changed {
				w.top = b.Outside + "/" + strconv.Itoa(round)
				w.build()
			}
			policy, call := w.policy(), append([]string{rig.Program("attempt")}, w.call()...)
			inside := b.Gosandbox(append(append([]string{"run", "--explain", "--status-fd", "1"}, policy...), call...)...)
			if inside.Status == 125 {
				b.Fatalf("%q: %s", policy, inside.Stderr)
			}
			denied := inside.Status != 0 && b.Start(b.Command(call[0], call[1:]...))().Status == 0
			if found := events(b, inside.Stdout); denied != (len(found) > 0) {
				b.Errorf("round %d: %q under %q gave %q; denied is %v, but:\n%s", round, call[1:], policy, syscall.Errno(inside.Status), denied, inside.Stderr)
			}
			outcomes[denied]++
			changed = (denied || inside.Status == 0) && call[1] != "exec" && call[1] != "connect"
		}
		if b.Log(outcomes); outcomes[true] < rounds/10 || outcomes[false] < rounds/10 {
			b.Errorf("the cases are one-sided: %v", outcomes)
		}
	})
}
