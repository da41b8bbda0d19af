package macos

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

// launch is what the stand-in records.
type launch struct {
	Profile, File string
	Params        map[string]string
	Env           []string
}

// record returns the way to get the latest launch.
func record(b *rig.Box) (latest func() launch) {
	b.Write("../launches", "")
	return func() (l launch) {
		lines := slices.Collect(strings.Lines(b.Read("../launches")))
		b.Must(json.Unmarshal([]byte(lines[len(lines)-1]), &l))
		return l
	}
}

// has reports whether a rule starts and goes on as given, and has this parameter.
func (l launch) has(start, value string) bool {
	for line := range strings.Lines(l.Profile) {
		_, rest, _ := strings.Cut(line, `(param "`)
		if name, _, _ := strings.Cut(rest, `"`); strings.HasPrefix(line, start) && l.Params[name] == value {
			return true
		}
	}
	return false
}

// The fixtures are in /tmp, which a Mac knows as /private/tmp.
const private = "/private"

func TestProfileThatIsApplied(t *testing.T) {
	b := newBox(t)
	latest := record(b)
	secret := b.Write(`a "b")`+"\n", "")
	r := b.Gosandbox("run", "-e", "TOKEN=x", "--deny", secret, "--allow", "example.com", "sh", "-c", `echo "$TMPDIR" "${HTTPS_PROXY##*:}"`)
	tmp, port, _ := strings.Cut(strings.TrimSpace(r.Stdout), " ")
	l := latest()
	for _, rule := range [][2]string{
		{"(allow file-read*", private + b.Dir},
		{"(allow file-read*", private + rig.Program("gosandbox")},
		{"(deny file-read*", private + secret},
		{"(allow network-outbound (remote unix-socket", private + tmp},
		{"(allow network-outbound (remote tcp", "localhost:" + port},
	} {
		if !l.has(rule[0], rule[1]) {
			t.Errorf("no rule %q among %q", rule, l.Params)
		}
	}
	if len(l.Env) > 0 || l.File != "" || strings.Contains(l.Profile, b.Dir) || slices.Contains(slices.Collect(maps.Values(l.Params)), "/proc") {
		t.Errorf("got %+v", l)
	}
	if shown := b.Gosandbox("run", "--dry-run=seatbelt", "--deny", secret, "--allow", "example.com", "sh"); strings.Count(shown.Stdout, "\n(") != strings.Count(l.Profile, "\n(") {
		t.Errorf("a dry run shows other rules:\n%s\nthan a run gets:\n%s", shown.Stdout, l.Profile)
	}
}

func manyGrants(b *rig.Box) (flags []string) {
	for i := range 800 {
		flags = append(flags, "--deny", b.Write(fmt.Sprint("many/", i), ""))
	}
	return flags
}

func TestLargeProfileGoesInAFileThatIsRemoved(t *testing.T) {
	b := newBox(t)
	latest, flags := record(b), manyGrants(b)
	const look = `find "$TMPDIR/.." -name 'profile*'`
	b.Gosandbox(slices.Concat([]string{"run"}, flags, []string{"sh", "-c", look})...).Want(0, "")
	if l := latest(); !strings.HasPrefix(l.File, b.Tmp) || !l.has("(deny", private+b.Path("many/799")) {
		t.Errorf("the profile came in %q", l.File)
	}

	handle, end := hold(b, flags...)
	b.Gosandbox("call-join", "--call", handle, "sh", "-c", look).Want(0, "")
	l := latest()
	if _, err := os.Stat(filepath.Dir(l.File) + "/call"); err != nil || !l.has("(deny file-read*", private+filepath.Dir(l.File)) {
		t.Errorf("members are not kept from the door and from %q: %v", l.File, err)
	}
	end().Want(0, "")

	b.Write("../refusal", "no")
	b.Gosandbox(slices.Concat([]string{"run"}, flags, []string{"true"})...).Want(125, "", "status 71")
	wantTidy(b)
}

func TestNestingIsExplained(t *testing.T) {
	b := newBox(t)
	b.Write("../refusal", "sandbox_apply: Operation not permitted")
	const remedy = "in a Seatbelt sandbox already"
	b.Gosandbox("run", "echo", "ran").Want(125, "", "sandbox_apply", remedy)
	b.Gosandbox("call-hold", "echo", "ran").Want(125, "", remedy)
	if r := b.Gosandbox("probe"); r.Status != 125 || !strings.Contains(r.Stdout, "refused: cannot hold files") || !strings.Contains(r.Stdout, remedy) {
		t.Errorf("got %+v", r)
	}
	wantTidy(b)
}

func TestLeaderIsUnreapedWhileItsGroupLives(t *testing.T) {
	b := newBox(t)
	handle, end := hold(b)
	b.Gosandbox("call-join", "--call", handle, "sh", "-c", "echo $$ >leader; sleep 300 >/dev/null 2>&1 & echo $! >follower").Want(0, "")
	b.Gosandbox("call-join", "--call", handle, "sh", "-c", "echo $$ >alone").Want(0, "")
	if leader, alone := rig.State(b.Pid("leader")), rig.State(b.Pid("alone")); leader != "Z" || alone != "" {
		t.Errorf("with a follower: %q; with none: %q", leader, alone)
	}
	end().Want(0, "")
	wantGone(b, "follower")
}
