package soak

import (
	"os"
	"testing"
	"time"

	"gosandbox/test/rig"
)

// The control for every other test here.
func TestAnUnconfinedSubjectWritesTheCanary(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		for _, w := range []way{{}, {line: around}} {
			box{b}.launch(w, "subject").Want(1, "", "the canary was not denied")
			b.Must(os.Remove(b.Outside + "/canary"))
		}
	})
}

func TestManyLaunches(t *testing.T) {
	each(t, func(b box) {
		// Root's test and the user's run side by side, and share the totals.
		launches, atOnce := counts.launches, 16
		if os.Geteuid() != 0 {
			launches, atOnce = 2*launches, 2*atOnce
		}
		began := time.Now()
		b.repeat(launches, atOnce, func(i int) {
			w := plain
			if i%2 == 1 {
				w = ways[i/2%len(ways)]
			}
			if r := b.launch(w, "subject").Want(denied, ""); r.Stderr != "" {
				b.Errorf("%s said %q", w.name, r.Stderr)
			}
		})
		b.wantNoLitter()
		b.Logf("%d launches, %d at a time, in %v", launches, atOnce, time.Since(began).Round(time.Millisecond))
	})
}
