package conform_test

import (
	"encoding/gob"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/internal/conform"
	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

func TestMain(m *testing.M) { rig.Main(m, hosts.InDocker, "gosandbox/test/conform/trial") }

// suite runs the table under one of trial's launchers, less the guarantees named after it.
func suite(h hosts.Host, b *rig.Box, args string) (results []conform.Result) {
	b.Helper()
	r := h.Sh(b, "exec trial suite "+args)
	if r.Status != 0 {
		b.Fatalf("status %d: %s", r.Status, r.Stderr)
	}
	b.Must(gob.NewDecoder(strings.NewReader(r.Stdout)).Decode(&results))
	return results
}

// wantHeld lets a guarantee be unavailable only on a host that forbids namespaces.
func wantHeld(h hosts.Host, b *rig.Box, results []conform.Result) {
	b.Helper()
	verdicts := conform.Judge(results).Guarantees
	if len(verdicts) == 0 {
		b.Error("no guarantee was tried")
	}
	for _, v := range verdicts {
		excused := v.State == conform.Unavailable && (h.Docker || !b.HasNamespaces())
		if v.State != conform.Held && !excused {
			b.Errorf("%s is %s: %d stopped\n%s", v.Name, v.State, v.Stopped, strings.Join(v.Faults, "\n"))
		}
	}
}

func without(results []conform.Result, name string) []conform.Result {
	return slices.DeleteFunc(results, func(r conform.Result) bool { return r.Name == name })
}

// asOne is for the runs that need not be made as both users.
func asOne(t *testing.T, name string, ordinary bool, f func(*rig.Box)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		uid := os.Geteuid()
		if ordinary {
			uid = rig.Ordinary()
		}
		f(rig.New(t, uid))
	})
}

func TestSelfTest(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		r := b.Gosandbox("probe", "--self-test", "--json")
		var report struct {
			OK         bool
			Guarantees []conform.Verdict
			Attempts   []struct{ Name, Guarantee, Control, Needs string }
		}
		b.Must(json.Unmarshal([]byte(r.Stdout), &report))
		if r.Status != 0 || !report.OK || len(report.Guarantees) != 8 {
			b.Errorf("status %d: %+v", r.Status, report.Guarantees)
		}
		names, namespaces := map[string]bool{}, b.HasNamespaces()
		for _, a := range report.Attempts {
			available := a.Guarantee != "carve-outs" || namespaces
			if names[a.Name] = true; available && a.Control != "succeeded" && a.Needs == "" {
				b.Errorf("%s: the control gave %s", a.Name, a.Control)
			}
		}
		if len(names) != len(report.Attempts) || len(names) < 200 {
			b.Errorf("%d attempts have %d names", len(report.Attempts), len(names))
		}
		b.Sh(`ls -A "$TMPDIR"`).Want(0, "")

		prose, tables := readPage(b) // the prose has the rows of arm64
		for name := range names {
			if !strings.Contains(prose+tables, "\n| "+name+" |") {
				b.Errorf("the docs lack %q: run go test ./test/conform -run UpdateDocs -update", name)
			}
		}
	})
}

func TestSelfTestTakesNoPolicy(t *testing.T) {
	rig.New(t, os.Geteuid()).Gosandbox("probe", "--self-test", "--share-net").Want(125, "", "cannot take --share-net")
}

// The suite must be able to fail: with no sandbox, all that the host allows gets through.
func TestNoSandboxHoldsNothing(t *testing.T) {
	t.Parallel()
	b := rig.New(t, os.Geteuid())
	results := suite(hosts.Host{}, b, "none teardown limits")
	changed := 0
	for _, r := range results {
		if r.Control == conform.Succeeded && !r.Breached() {
			b.Errorf("%s: gave %v", r.Name, r.Confined)
		}
		if r.Changed {
			changed++
		}
	}
	if report := conform.Judge(results); report.OK || changed < len(results)/2 {
		b.Errorf("%d of %d fixtures changed: %+v", changed, len(results), report.Guarantees)
	}
}

func TestEachABI(t *testing.T) {
	t.Parallel()
	for abi := 2; abi <= 10; abi++ {
		h := hosts.Host{ABI: abi}
		// No ABI bears on what is left out. The users take turns.
		args := "run limits teardown carve-outs"
		if abi == 2 {
			args = "run"
		}
		asOne(t, h.String(), abi%2 == 0, func(b *rig.Box) { wantHeld(h, b, suite(h, b, args)) })
	}
}

func TestOnlyTheTestBuildIsCapped(t *testing.T) {
	rig.Need(t, "awk")
	t.Parallel()
	b := rig.New(t, os.Geteuid())
	const abi = `gosandbox probe | awk '$1 == "landlock-abi" { print $2 }'`
	b.Sh("GOSANDBOX_TEST_ABI=1 "+abi).Want(0, b.Sh(abi).Stdout)
	hosts.Host{ABI: 2}.Sh(b, abi).Want(0, "2\n")
}

func TestDocker(t *testing.T) {
	t.Parallel()
	for _, ordinary := range []bool{false, true} {
		h := hosts.Host{Docker: true, ABI: map[bool]int{false: 2, true: 6}[ordinary]}
		asOne(t, h.String(), ordinary, func(b *rig.Box) { wantHeld(h, b, suite(h, b, "run limits carve-outs")) })
	}
	asOne(t, "self-test", false, func(b *rig.Box) {
		r := hosts.Host{Docker: true}.Sh(b, "gosandbox probe --self-test")
		held := regexp.MustCompile(`(?m)^\S+ +held `).FindAllString(r.Stdout, -1)
		if r.Status != 0 || len(held) != 7 || !strings.Contains(r.Stdout, "carve-outs  unavailable") {
			b.Errorf("status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
		}
	})
}

// With no supervisor, what it would have judged is refused, inside the grant too.
func TestExec(t *testing.T) {
	t.Parallel()
	for _, h := range []hosts.Host{{}, {ABI: 2}} {
		asOne(t, h.String(), h.ABI == 0, func(b *rig.Box) {
			// It starts in its caller's group, and can do nothing to a group that it joins.
			results := without(suite(h, b, "exec teardown limits carve-outs"), "join a process group")
			for i := range results {
				r := &results[i]
				if strings.Contains(r.Refusal, "--exec") { // its flags need a supervisor
					r.Refusal, r.Control = "", conform.NotTried
				}
				r.Want = slices.Concat(r.Want, []conform.Outcome{conform.Outcome(unix.EPERM), conform.Outcome(unix.EACCES)})
				r.Twin = conform.NotTried
			}
			wantHeld(h, b, results)
		})
	}
}

// A run inside a run gets what both allow, whichever is the narrow one.
func TestNested(t *testing.T) {
	t.Parallel()
	asOne(t, "narrow-in-wide", true, func(b *rig.Box) {
		// The inner run can mount nothing, so it refuses its carve-outs.
		refused := func(r conform.Result) bool {
			return r.Guarantee == "carve-outs" && strings.Contains(r.Refusal, "nothing can be mounted inside a sandbox")
		}
		wantHeld(hosts.Host{}, b, slices.DeleteFunc(suite(hosts.Host{}, b, "narrow-in-wide"), refused))
	})
	asOne(t, "wide-in-narrow", false, func(b *rig.Box) {
		// The inner launcher is inside the narrow run, like the command.
		wantHeld(hosts.Host{}, b, without(suite(hosts.Host{}, b, "wide-in-narrow limits"), "signal the launcher"))
	})
}
