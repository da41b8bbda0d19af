package network

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gosandbox/internal/filter"
	"gosandbox/test/rig"
)

// The build tag soak raises these.
var raceRounds, churnRounds = 300, 1000

func TestRaceNeverReachesTheForbidden(t *testing.T) {
	everywhere(t, func(b box) {
		p, q, path := freePort(), freePort(), b.Outside+"/s"
		b.serve("tcp", "127.0.0.1:"+p)
		port, socket := b.serve("tcp", "127.0.0.1:"+q), b.serve("unix", path)
		r := b.run("--allow 127.0.0.1:"+p, "netclient", "race", fmt.Sprint(raceRounds), p, q, path)
		b.succeeded(r)
		b.Logf("begun and refused: %s", r.Stdout)
		if counts := strings.Fields(r.Stdout); len(counts) != 2 || counts[0] == "0" || counts[1] == "0" {
			b.Errorf("begun and refused: %q, want some of each", r.Stdout)
		}
		if b.untouched(port, socket); b.host == (host{}) {
			b.succeeded(b.unconfined(rig.Program("netclient"), "race", "300", p, q, path))
			b.Eventually("the control reaches both", func() bool { return port.conns.Load() > 0 && socket.conns.Load() > 0 })
		}
	})
}

func TestSupervisorStaysFlat(t *testing.T) {
	atExtremes(t, func(b box) {
		if os.Geteuid() != 0 {
			b.Skip("only root can count a supervisor's descriptors")
		}
		address := "127.0.0.1:" + freePort()
		b.serve("tcp", address)
		d := b.Background(b.confined("--allow "+address+" --allow udp://"+address, "netclient", "churn", fmt.Sprint(churnRounds), address))
		use := func() (fds int, kib uint64) {
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.Process.Pid))
			b.Must(err)
			status := filter.ReadStatus(fmt.Sprintf("/proc/%d/status", d.Process.Pid))
			kib, _ = filter.Status(strings.ReplaceAll(string(status), " kB", "")).Field("RssAnon", 10)
			return len(open), kib
		}
		d.Line()
		fdsBefore, before := use()
		d.Resume()
		d.Line()
		const spareFDs, spareKiB = 16, 8 << 10 // the tables are pruned in batches, and the heap has a floor
		b.Eventually("the descriptors are closed", func() bool { fds, _ := use(); return fds <= fdsBefore+spareFDs })
		fds, after := use()
		b.Logf("descriptors %d to %d, memory %d to %d KiB", fdsBefore, fds, before, after)
		if before == 0 || after > before+spareKiB {
			b.Errorf("memory grew from %d to %d KiB", before, after)
		}
		b.finish(d)
	})
}
