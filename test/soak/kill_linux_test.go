package soak

import (
	"strings"
	"sync"
	"testing"
	"time"

	"gosandbox/test/rig"
)

// strays leaves files, and processes that outlast the tests' patience. A member's
// setsid is refused, so it has only those that forked.
const strays = `echo started; mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a
for i in 1 2; do
	sleep 999 &
	setsid sleep 999 &
	(setsid sh -c 'sleep 999 & setsid sleep 999 &' &)
done 2>/dev/null
echo ready`

// killers start a launcher, named by victim, and kill it. Whatever is around it
// lives on until all that the victim started is gone.
var killers = []struct{ name, around, victim string }{
	{"supervisor", "", plain.line},
	{"supervisor with limits", "", limited.line},
	{"supervisor of a nested run", "", nested.line},
	{"holder", "", member.line},
	{"nested launcher", around, plain.line},
	{"joiner", hold, join},
}

// strike kills a launcher, and returns when that was and how far its command got.
func (b box) strike(around, after, victim string, command ...string) (struck time.Duration, stage string) {
	b.Helper()
	r := b.launch(way{line: around + "subject kill " + after + " " + victim}, command...)
	when, stage, _ := strings.Cut(strings.TrimSpace(r.Stdout), " ")
	struck, err := time.ParseDuration(when)
	if err != nil || r.Status != 0 || strings.Contains(r.Stderr, "survived") {
		b.Errorf("%s killed after %s: status %d, stdout %q, stderr %q", victim, after, r.Status, r.Stdout, r.Stderr)
	}
	return struck, stage
}

func TestKilledAtRandomMoments(t *testing.T) {
	const atOnce = 2
	longestSpan := rig.Patience / 500 // so that one slow launch does not stretch every delay
	each(t, func(b box) {
		rig.Need(b, "setsid")
		for _, k := range killers {
			span, stage := b.strike(k.around, "ready", k.victim, "subject", "sh", strays+"; exec sleep 999")
			if stage != "ready" {
				b.Fatalf("%s: left alone, the command got as far as %q", k.name, stage)
			}
			var mu sync.Mutex
			stages := map[string]int{}
			b.repeat(counts.kills, atOnce, func(i int) {
				// Squaring favours the launch. A command that ends lets the kill hit the teardown.
				share, script := b.random(i).Float64(), strays
				if i%2 == 0 || k.victim == join {
					script += "; exec sleep 999"
				}
				after := time.Duration(2 * share * share * float64(min(span, longestSpan)))
				_, stage := b.strike(k.around, after.String(), k.victim, "subject", "sh", script)
				mu.Lock()
				defer mu.Unlock()
				stages[stage]++
			})
			b.Logf("%s: %d kills; the command had said %v", k.name, counts.kills, stages)
		}
		b.Logf("%d directories await a sweep", len(b.litter()))
	})
}

func TestChasersAreCaught(t *testing.T) {
	const generations = "20000"
	each(t, func(b box) {
		for _, chaser := range []string{"chase", "flee"} {
			b.launch(plain, "subject", "sh", "subject "+chaser+" 30 2>&1 | cat").Want(0, "ready\nsurvived\n")
			script := "{ subject " + chaser + " " + generations + " & } | head -n 1"
			b.repeat(counts.chases, 1, func(int) {
				for _, w := range supervised {
					b.launch(w, "subject", "sh", script).Want(0, "ready\n")
				}
				for _, k := range killers {
					// A member's processes share a group with the call's, and end with that.
					if k.victim != join {
						b.strike(k.around, "ready", k.victim, "subject", "sh", script+"; exec sleep 999")
					}
				}
			})
			b.Logf("%s: %d ended with their command, %d with a killed launcher", chaser, counts.chases*len(supervised), counts.chases*(len(killers)-1))
		}
	})
}
