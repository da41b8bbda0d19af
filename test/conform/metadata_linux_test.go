package conform_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

var (
	seed  = flag.Int("seed", 1, "of the differential test")
	calls = flag.Int("calls", 1500, "that the differential test makes")
)

func races() []string { return []string{"path", "link", "directory", "descriptor"} }

func race(h hosts.Host, b *rig.Box, kind string, rounds int) {
	b.Write(b.Outside+"/file", "secret")
	const state = `stat -c '%a %u %s %y %z' "$O/file"`
	before := b.Sh(state).Stdout
	h.Sh(b, fmt.Sprintf(`gosandbox run --ro "$O" -- trial race %s %d "$O"`, kind, rounds)).Want(0, "succeeded: true denied: true\n")
	b.Sh(state).Want(0, before)

	b.Eventually("the same race changes the file, unconfined", func() bool {
		b.Sh(fmt.Sprintf(`cd "$(mktemp -d)" && trial race %s 2000 "$O"`, kind)).Want(0, "succeeded: true denied: false\n")
		return b.Sh(state).Stdout != before
	})
}

// The four races make 100,000 rounds between them. The soak gives each as many on every host.
func TestRaces(t *testing.T) {
	t.Parallel()
	rounds := 25_000
	if testing.Short() {
		rounds = 2000
	}
	for i, kind := range races() {
		h := hosts.Host{Docker: i == 1}
		if i == 2 && !testing.Short() {
			h.ABI = 2
		}
		asOne(t, kind, i%2 == 0, func(b *rig.Box) { race(h, b, kind, rounds) })
	}
}

func TestSameResultsInsideAGrant(t *testing.T) {
	hosts.Each(t, []hosts.Host{{}, {Docker: true, ABI: 2}}, func(h hosts.Host, b *rig.Box) {
		differ := func(dir, launcher string) []string {
			b.Mkdir(dir)
			r := h.Sh(b, fmt.Sprintf("cd %s && %s trial differ %d %d", dir, launcher, *seed+b.UID+h.ABI, *calls))
			if r.Status != 0 {
				b.Fatalf("status %d: %s", r.Status, r.Stderr)
			}
			return strings.Split(r.Stdout, "\n")
		}
		want, got := differ("a", ""), differ("b", "gosandbox run --")
		differences, succeeded := 0, 0
		for i := range *calls {
			if strings.Contains(want[i], " = 0") {
				succeeded++
			}
			if got[i] != want[i] {
				if b.Errorf("call %d\n got: %s\nwant: %s", i, got[i], want[i]); differences == 5 {
					return
				}
				differences++
			}
		}
		if succeeded < *calls/10 {
			b.Errorf("only %d calls succeeded", succeeded)
		}
	})
}
