package run

import (
	"encoding/json"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

func TestProbe(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		var report struct {
			OK            bool
			Cause, Remedy string
			Guarantees    []struct {
				Name, How    string
				Held, Waived bool
			}
		}
		r := b.Gosandbox("probe", "--json", "--waive", "sockets", "--home", b.Outside+"/new")
		b.Must(json.Unmarshal([]byte(r.Stdout), &report))
		var names []string
		for _, g := range report.Guarantees {
			if names = append(names, g.Name); g.Name != "carve-outs" && (g.Held == (g.Name == "sockets") || g.Held == g.Waived || g.Held && g.How == "") {
				b.Errorf("guarantee: %+v", g)
			}
		}
		if got := strings.Join(names, " "); r.Status != 0 || !report.OK || got != "files metadata network sockets processes teardown carve-outs limits" {
			b.Errorf("status %d, report %+v", r.Status, report)
		}
		b.Sh("ls -A $O $TMPDIR | wc -w").Want(0, "2\n")
		b.Sh("gosandbox probe | tail -1").Want(0, "this run would start\n")

		for _, refused := range [][]string{{"--broker", b.Outside + "/nobody"}, {"--ro", "absent"}, {"--deny-syscall", "nonsense"}} {
			r = b.Gosandbox(append([]string{"probe", "--json"}, refused...)...)
			b.Must(json.Unmarshal([]byte(r.Stdout), &report))
			run := b.Gosandbox(append(append([]string{"run"}, refused...), "true")...)
			if r.Status != 125 || report.OK || report.Cause == "" || !strings.Contains(run.Stderr, report.Cause) {
				b.Errorf("%q: probe gave %d and %q, run %q", refused, r.Status, report.Cause, run.Stderr)
			}
		}
	})
}
