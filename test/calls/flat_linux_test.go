package calls

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// joins is raised by the soak tag.
var joins = 200

type footprint struct{ descriptors, threads, kibibytes int }

func footprintOf(b box, pid int) (f footprint) {
	status := b.Read(fmt.Sprintf("/proc/%d/status", pid))
	for name, n := range map[string]*int{"Threads:": &f.threads, "RssAnon:": &f.kibibytes} {
		_, rest, _ := strings.Cut(status, name)
		_, err := fmt.Sscan(rest, n)
		b.Must(err)
	}
	fds, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // hidden from all but root
	f.descriptors = len(fds)
	return f
}

func TestHolderStaysFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("makes hundreds of joins")
	}
	alone(t, func(b box) {
		// Few descriptors, so that a leak shows even where we cannot count them.
		holder := b.background("ulimit -n 100; exec gosandbox call-hold --max-output 1G")
		b.setenv("GOSANDBOX_CALL", holder.Line())
		join := func(n int) footprint {
			b.Sh(fmt.Sprintf(`j="gosandbox call-join"; for ((i = 0; i < %d; i += 5)); do
				$j true && $j chmod 644 family && $j --timeout 1m true && $j sh -c 'true &' || exit
				$j ./family 2>/dev/null; [ $? = 126 ] || exit; done`, n)).Want(0, "")
			return footprintOf(b, holder.Process.Pid)
		}
		b.Must(os.Chmod(b.Path("family"), 0o644))
		before := join(joins / 5)
		join(joins * 2 / 5)
		after := join(joins * 2 / 5)
		b.Logf("%+v, then %+v", before, after)
		if after.descriptors > before.descriptors+20 || after.threads > before.threads+12 || after.kibibytes > before.kibibytes+4096 {
			b.Errorf("the holder grew from %+v to %+v", before, after)
		}
		holder.HangUp().Want(0, "")
	})
}
