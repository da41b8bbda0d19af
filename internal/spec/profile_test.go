package spec

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestProfileOrder(t *testing.T) {
	f := newFixture(t, "out/d/", "out/e/",
		"home/.config/gosandbox/profiles/mine.toml=# Mine\npids=1\ncpus=1\ntimeout=1\nmemory='1G'\nrw='@/out/d'\nexplain=true",
		"home/.config/gosandbox/profiles/mdbook.toml=profile='mdbook'\nenv='X=1'",
		"out/p.toml=cpus=2\ntimeout=2\npids=2\nprofile=['mine', 'q.toml']\nrw='e'\nro=['d', 'e']\nexplain=false", "out/q.toml=profile='mine'")
	f.setenv(SpecVar + "=timeout='3s'\npids=3")
	s := f.parse("--pids 4 -p @/out/p.toml -p mdbook -C @/out")
	if want := (Limits{Memory: 1 << 30, CPUs: 2, Timeout: 3 * time.Second, Pids: 4}); s.Limits != want || s.Explain {
		t.Errorf("limits %+v, explain %v", s.Limits, s.Explain)
	}
	f.access(s, "rw:out ro:out/d ro:out/e")
	if got := s.Env.given(); !slices.Contains(got, "RUST_LOG") || !slices.Contains(got, "X=1") {
		t.Errorf("a profile did not build on the one that it shadows: %q", got)
	}
	listed := Profiles(f.caller)
	if !slices.Contains(listed, Profile{"mine", "Mine", f.at("@/home/.config/gosandbox/profiles/mine.toml")}) || len(listed) != 10 {
		t.Errorf("listed %v", listed)
	}
	if text, err := ShowProfile("mdbook", f.caller); err != nil || !strings.Contains(text, "X=1") {
		t.Errorf("showed %q, %v", text, err)
	}
}

func TestProfileExpansion(t *testing.T) {
	f := newFixture(t, "home/a", "home/b", "out/c", "home/$d", "out/p.toml="+`
ro = ["~/a", "${UNSET:-${EMPTY:-~/b}}", "$GOSANDBOX_PROFILE_DIR/c", "${ODD}"]
ro-try = ["$UNSET/x", "$EMPTY/", "absent"]
env = ["A=$$ODD ~ 5$", "B=<$ODD>"]
env-try = ["C=$UNSET"]`)
	f.setenv("EMPTY=", "ODD=@/home/$d", "GOSANDBOX_PROFILE_DIR=/")
	s := f.parse("-p @/out/p.toml")
	if got := f.short(strings.Join(s.rules(Read), " ")); got != "@/home/a @/home/b @/out/c @/home/$d" {
		t.Errorf("ro is %s", got)
	}
	for name, want := range map[string]string{"A": "$ODD ~ 5$", "B": "<@/home/$d>", "C": ""} {
		if got, _ := s.Env.Lookup(name, f.caller); f.short(got) != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestBadProfiles(t *testing.T) {
	f := newFixture(t, "out/q.toml=profile='p.toml'", "proj/local.toml")
	for _, c := range []struct{ text, want string }{
		{"\n\nmemroy = '1G'", "@/out/p.toml:3: unknown key memroy | did you mean memory?"},
		{"\nro_try = []", "p.toml:2: unknown key ro_try | did you mean ro-try?"},
		{"\n[narow]\nro='.'", "p.toml:2: unknown key narow | did you mean narrow?"},
		{"\r\nmemory = 'lots'\r\n", "p.toml:2: memory: lots is not a size"},
		{"ro='.'\n[narrow]\n\nro='$NOPE'", "p.toml:4: ro: $NOPE is not set"},
		{"[narrow]\nexec = true", "p.toml:2: exec cannot be set in [narrow]"},
		{"narrow = 1", "narrow must be a table"},
		{"[[narrow]]\nro='.'", "narrow must be a table"},
		{"json = true", "unknown key json"},
		{"memory = ['1G', '2G']", `write memory = "SIZE"`},
		{"[env]\nA = 'b'", `write env = ["NAME[=VALUE]"]`},
		{"explain = 'yes'", "use one of: false, true"},
		{"\nro = [/srv]", "p.toml:2: "},
		{"ro = '${HOME'", "is not a variable"},
		{"ro = '~root/x'", "only ~ and ~/"},
		{`ro = "a\u0000"`, "NUL"},
		{"profile = 'pyton'", "did you mean python?"},
		{"profile = 'local'", "no profile is called local"},
		{"profile = 'q.toml'", "cycle: @/out/p.toml -> @/out/q.toml -> @/out/p.toml"},
		{"ro = " + strings.Repeat("[", 1<<19), "nest more than 64 deep"},
		{strings.Repeat("a.", 1<<18) + "a=1", "nest more than 64 deep"},
		{"ro = " + strings.Repeat("{x=1, a.a.a.a=", 20) + "1" + strings.Repeat("}", 20), "nest more than 64 deep"},
		{"ro = [" + strings.Repeat("{x=1, a.a.a.a=1},", 99) + "]", "wrong type"},
		{strings.Repeat("#", 1<<20+1), "larger than 1 MiB"},
	} {
		f.make("out/p.toml=" + c.text)
		_, err := f.try("-p @/out/p.toml")
		f.refused(c.text[:min(len(c.text), 40)], err, c.want)
	}
}

func TestUncleanProfileReadsAsClean(t *testing.T) {
	f := newFixture(t, "out/clean.toml=ro = ['@/out']\npids = 3\n[narrow]\nro = ['.']\n",
		"out/saved.toml=\uFEFFro = '@/out'\r\npids = '3' # it's [[[\r\nnarrow.ro = '.'\r\n")
	if clean, saved := f.parse("-p @/out/clean.toml"), f.parse("-p @/out/saved.toml"); !reflect.DeepEqual(clean, saved) {
		t.Errorf("got\n%s\nwant\n%s", saved.TOML(), clean.TOML())
	}
}

// reload parses s's own --dry-run output.
func (f *fixture) reload(s *Spec) (*Spec, error) {
	return Parse(ModeProbe, nil, Caller{Dir: "/", Env: append([]string{SpecVar + "=" + s.TOML()}, f.caller.Env...)})
}

func TestDryRunLoadsBack(t *testing.T) {
	f := newFixture(t, "proj/.env", "proj/t/", "out/s", "out/p.toml=env='E=${HOME}$$'\n[narrow]\nro='.'\nblock='*'\npids=2")
	args := f.args(`-p python -p @/out/p.toml --deny .env --tmpfs t --use @/out --home @/h --no-cwd --rw . --allow udp://[::1]:53 --block *.a.test
		--listen 0.0.0.0:80 --unix @/out/s --unix @a$b --broker @/out/s --inherit-env --unset-env U -e P -e V=$HOME --pass-fd 4:3 --memory 1500 --pids 9 --cpus .5
		--cpu-time 1m --timeout 1.5 --max-output 1K --max-file-size 1G --memory-by watch --cgroup @/out --lock-group --die-with-parent
		--deny-syscall ptrace --permit perf --waive limits --explain --status-fd 0`)
	for _, name := range []string{"$HOME", "~", "a\"\\\n\x1b é", "\xff"} {
		if name = f.root + "/home/" + name; os.Mkdir(name, 0o700) == nil { // some file systems insist on UTF-8
			args = append(args, "--ro", name)
		}
	}
	s, err := Parse(ModeProbe, args, f.caller)
	if err != nil {
		t.Fatal(err)
	}
	back, err := f.reload(s)
	if err != nil {
		t.Fatalf("%v\n%s", err, s.TOML())
	}
	for _, each := range []*Spec{s, back} {
		each.Command = nil
		slices.SortFunc(each.Grants, func(a, b Grant) int { return cmp.Compare(a.Path, b.Path) })
		slices.SortStableFunc(each.Env.Vars, func(a, b EnvVar) int { return cmp.Compare(a.Name, b.Name) })
	}
	if !reflect.DeepEqual(s, back) {
		t.Errorf("got %+v\nwant %+v", back, s)
	}
}

// FuzzProfile checks that a profile gives a printable Problem, or a policy that
// --dry-run can write and read again.
func FuzzProfile(f *testing.F) {
	for _, seed := range []string{"ro=['.', '${X:-~}']\nenv='A=$HOME$$'", "pids=3\n[narrow]\nro='.'\nenv=['A']\nunset-env='A'", "narrow={block='*', cpus=0.5}\nunix='@a'"} {
		f.Add(seed)
	}
	fix := newFixture(f)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "profile") {
			t.Skip("it would read a file outside the fixture")
		}
		s, err := Parse(ModeProbe, nil, Caller{fix.caller.Dir, append([]string{SpecVar + "=" + text}, fix.caller.Env...)})
		if checkPrintable(t, err); err == nil {
			if _, err := fix.reload(s); err != nil {
				t.Errorf("%v\n%s", err, s.TOML())
			}
		}
	})
}
