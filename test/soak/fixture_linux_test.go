package soak

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "gosandbox/test/soak/subject") }

// scale is how much is done for each user, and but for launches, for each way.
type scale struct{ launches, kills, chases, signals, rounds int }

var counts = scale{launches: 32, kills: 4, chases: 1, signals: 1, rounds: 5}

// denied is the subject's status once it has been refused the canary.
const denied = 7

// way is a command line that confines what follows it.
type way struct{ name, line string }

const (
	run  = "gosandbox run -e O "
	hold = "gosandbox call-hold -e O -- "
	join = "gosandbox call-join -- "
	// around leaves the canary open, so that only an inner run protects it.
	around = run + "--ro $BIN --rw $O -- "
)

var (
	plain   = way{"run", run + "--"}
	limited = way{"limits", run + "--memory 1G --memory-by watch --timeout 5m --max-output 1M --allow example.test --"}
	member  = way{"member", hold + join}
	nested  = way{"nested", around + run + "--"}
	inPlace = way{"exec", run + "--exec --"}

	supervised = []way{plain, limited, member, nested}
	ways       = append(slices.Clip(supervised), inPlace)
)

// box is a rig.Box that is checked when its test ends.
type box struct{ *rig.Box }

// each runs f as each user, and then checks what must hold after any fault.
func each(t *testing.T, f func(box)) {
	rig.Each(t, func(rb *rig.Box) {
		b := box{rb}
		f(b)
		if _, err := os.Stat(b.Outside + "/canary"); !os.IsNotExist(err) {
			b.Errorf("a command ran unconfined: the canary gives %v", err)
		}
		b.Eventually("no process is left", func() bool { return !b.inhabited() })
		b.Eventually("later runs have swept "+b.Tmp, func() bool {
			return len(b.litter()) == 0 || b.launch(plain, "subject").Want(denied, "").Status != denied
		})
	})
}

// inhabited reports whether any process works in the box.
func (b box) inhabited() bool {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	return slices.ContainsFunc(links, func(link string) bool {
		dir, _ := os.Readlink(link)
		return strings.HasPrefix(dir, b.Dir)
	})
}

func (b box) litter() []os.DirEntry {
	entries, err := os.ReadDir(b.Tmp)
	b.Must(err)
	return entries
}

func (b box) wantNoLitter() {
	b.Helper()
	if left := b.litter(); len(left) > 0 {
		b.Errorf("%d directories are left, such as %s", len(left), left[0].Name())
	}
}

// words is a way's command line, and then the command.
func (b box) words(w way, command ...string) []string {
	line := strings.NewReplacer("$BIN", rig.Program(""), "$O", b.Outside).Replace(w.line)
	return append(strings.Fields(line), command...)
}

// launch returns once every process has let go of stdout and stderr, so one that
// survives counts as a hang.
func (b box) launch(w way, command ...string) rig.Result {
	b.Helper()
	words := b.words(w, command...)
	return b.untraced(b.Start(b.Command(words[0], words[1:]...))())
}

// after launches a command once a line of bash has set up a fault.
func (b box) after(fault string, w way, command ...string) rig.Result {
	b.Helper()
	return b.launch(way{line: "bash -ec"}, append([]string{fault + `; exec "$@"`, "bash"}, b.words(w, command...)...)...)
}

var goTrace = regexp.MustCompile(`(?m)^(panic: |fatal error: |goroutine \d+ |runtime: )`)

func (b box) untraced(r rig.Result) rig.Result {
	b.Helper()
	if goTrace.MatchString(r.Stderr) {
		b.Errorf("status %d, with a Go trace:\n%.1500s", r.Status, r.Stderr)
	}
	return r
}

// ranOrRefused reports whether the subject ran, and accepts only one other end.
func (b box) ranOrRefused(what string, r rig.Result) bool {
	b.Helper()
	if r.Status != denied && (r.Status != 125 || !strings.HasPrefix(r.Stderr, "gosandbox: ")) {
		b.Errorf("%s: status %d, stderr %.300q; want the command's, or 125 and a message", what, r.Status, r.Stderr)
	}
	return r.Status == denied
}

// random gives the same numbers for the same seed, test and index.
func (b box) random(index int) *rand.Rand {
	seed := fnv.New64()
	_, _ = seed.Write([]byte(cmp.Or(os.Getenv("GOSANDBOX_TEST_SEED"), "1") + b.Name()))
	return rand.New(rand.NewPCG(seed.Sum64(), uint64(index)))
}

// repeat calls f with each index below n, so many at a time, until one fails.
func (b box) repeat(n, atOnce int, f func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !b.Failed(); i = int(next.Add(1)) - 1 {
				f(i)
			}
		})
	}
	if workers.Wait(); b.Failed() {
		b.FailNow()
	}
}
