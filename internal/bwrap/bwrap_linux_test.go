package bwrap

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gosandbox/internal/spec"
)

// fixture is a directory, written @ in arguments, with a program in it.
type fixture struct {
	testing.TB
	root string
	fds  map[int]string
}

func newFixture(t testing.TB) *fixture {
	root, err := filepath.EvalSymlinks(t.TempDir())
	errs := []error{err}
	for _, dir := range []string{"p/a/a", "p/a/b", "p/b/a", "p/b/b", "o/d", "empty"} {
		errs = append(errs, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	errs = append(errs, os.WriteFile(root+"/run", []byte{0}, 0o755), os.WriteFile(root+"/p/f", nil, 0o644),
		os.Symlink("../o", root+"/p/out"), os.Symlink("a", root+"/p/in"), os.Symlink("o", root+"/link"))
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return &fixture{t, root, map[int]string{3: "--setenv\x00A\x00\x00", 4: "--args\x003\x00", 5: "12345678", 6: "command", 7: strings.Repeat("x", 40000)}}
}

func (f *fixture) caller() Caller {
	read := func(fd int, limit int64) ([]byte, error) {
		return []byte(f.fds[fd][:min(len(f.fds[fd]), int(limit))]), nil
	}
	return Caller{spec.Caller{Dir: f.root + "/p", Env: []string{"HOME=/nowhere"}}, 7, 8, []int{3, 4, 5, 6, 7}, read}
}

// translate takes ro:X and rw:X for a bind of @/X at its own path.
func (f *fixture) translate(flags string) (*Translation, error) {
	var args []string
	for word := range strings.FieldsSeq(strings.ReplaceAll(flags+" ro:run @/run", "@", f.root)) {
		kind, name, _ := strings.Cut(word, ":")
		if flag := map[string]string{"ro": "--ro-bind", "rw": "--bind"}[kind]; flag != "" {
			args = append(args, flag, f.root+"/"+name, f.root+"/"+name)
		} else {
			args = append(args, word)
		}
	}
	return Translate(args, f.caller())
}

func (f *fixture) must(flags string) *Translation {
	f.Helper()
	t, err := f.translate(flags)
	if err != nil {
		f.Fatalf("%s: %v", flags, err)
	}
	return t
}

func (f *fixture) show(s *spec.Spec) string {
	var shown []string
	for _, g := range s.Grants {
		if name := strings.TrimPrefix(g.Path, f.root+"/"); name != "run" {
			shown = append(shown, g.Access.String()+":"+name)
		}
	}
	return strings.Join(shown, " ")
}

func TestGrants(t *testing.T) {
	f := newFixture(t)
	for flags, want := range map[string]string{
		"":                                      "",
		"rw:p ro:p/a":                           "rw:p ro:p/a",
		"ro:p/a rw:p":                           "rw:p",
		"--bind . @/p":                          "rw:p",
		"rw:p rw:p/a --remount-ro @/p":          "ro:p rw:p/a",
		"rw:p --ro-bind /dev/null @/p/f":        "rw:p deny:p/f",
		"ro:p --bind @/empty @/p/a":             "ro:p deny:p/a",
		"--ro-bind /dev/null @/p/f":             "",
		"--ro-bind-try @/no @/no":               "",
		"--ro-bind /dev/zero /dev/zero":         "",
		"ro:link":                               "ro:o",
		"--ro-bind @/o @/link":                  "ro:o",
		"ro:p/out rw:p":                         "rw:p",
		"ro:o rw:p/out ro:p":                    "ro:o ro:p",
		"rw:p ro:p/in":                          "rw:p ro:p/a",
		"--symlink o @/link":                    "",
		"--tmpfs @/p --symlink a @/p/in":        "tmpfs:p list:p/in",
		"--tmpfs @/p ro:p/out":                  "ro:o tmpfs:p list:p/out",
		"--tmpfs @/p --dir @/p/new":             "tmpfs:p tmpfs:p/new",
		"--dir @/p ro:p/a":                      "ro:p/a",
		"--dir @/p --remount-ro /":              "",
		"ro:p --dir @/p/a":                      "ro:p",
		"rw:p --tmpfs /":                        "",
		"ro:o --tmpfs @/o/d --remount-ro @/o/d": "ro:o deny:o/d",
	} {
		if got := f.show(f.must(flags).Spec); got != want {
			t.Errorf("%s:\n got %s\nwant %s", flags, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	f := newFixture(t)
	cases := map[string]string{
		"--bind @/p @/o":                    "cannot be moved",
		"--bind @/empty /nowhere":           "cannot be moved",
		"--proc @/p":                        "cannot be moved",
		"ro:no":                             "no such file",
		"rw:p --ro-bind /dev/null @/p/no":   "no mount point",
		"rw:p --dir @/p/no":                 "no mount point",
		"--tmpfs @/p/f":                     "not a directory",
		"rw:p ro:p/out":                     "planted",
		"rw:p ro:p/a rw:p/in":               "planted",
		"--symlink p @/link":                "no such link",
		"--symlink @/o @/o":                 "no such link",
		"--chdir @/o":                       "no such directory",
		"--uid 0":                           "caller's id, 7",
		"--setenv A=B C":                    "name of a variable",
		"--args 9":                          "not an open descriptor",
		"--args 3 --args 3":                 "not an open descriptor",
		"--args 4":                          "of another",
		"--args 6":                          "not an option",
		"--seccomp 6":                       "not a compiled filter",
		"--seccomp 7":                       "more than 32768 bytes",
		"--bind=x":                          "unknown option",
		strings.Repeat("--clearenv ", 9000): "more than 9000",
	}
	for _, flag := range Flags() {
		if flag.Refused() {
			cases[flag.Name+" "+flag.Values] = strings.TrimSpace(flag.Name+" "+flag.Values) + ": this cannot be honoured"
		}
	}
	for flags, want := range cases {
		if _, err := f.translate(flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", flags, err, want)
		}
	}
}

func TestDescriptorsThatFlagsNameAreNotInherited(t *testing.T) {
	s := newFixture(t).must("--args 3 --seccomp 5 --info-fd 4 --sync-fd 7").Spec
	if got := fmt.Sprint(s.PassFDs, len(s.Seccomp), s.Env.Vars[0].Name); got != "[6:6] 1A" {
		t.Error(got)
	}
}

func TestSocketsGoAroundMasks(t *testing.T) {
	f := newFixture(t)
	got := f.must("ro:p --ro-bind @/empty @/p/a/a").Spec.Network.Unix
	if slices.Sort(got); !slices.Equal(got, []string{f.root + "/p/a/b", f.root + "/p/b", f.root + "/run"}) {
		t.Error(got)
	}
}

func TestWithoutScratch(t *testing.T) {
	f := newFixture(t)
	for flags, possible := range map[string]bool{
		"--tmpfs /tmp rw:p": true, "--dir @/o": true,
		"rw:p": false, "--tmpfs @/o": false, "--tmpfs /tmp rw:p ro:p/a": false,
	} {
		translation := f.must(strings.ReplaceAll(flags, "/tmp", "/dev/shm"))
		s := translation.WithoutScratch(f.caller().Caller)
		if (s != nil) != possible || possible && (s.NoPrivateDirs || len(s.Notes) != 1 || strings.Contains(f.show(s), "tmpfs")) {
			t.Errorf("%s: %+v", flags, s)
		}
	}
}

func TestLaterMountsWin(t *testing.T) {
	f := newFixture(t)
	dirs := []string{"p", "p/a", "p/b", "p/a/a", "p/a/b", "p/b/a", "p/b/b"}
	forms := map[spec.Access]string{spec.Read: " ro:", spec.Write: " rw:", spec.Deny: " --ro-bind @/empty @/", spec.Tmpfs: " --tmpfs @/"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		flags, want := "", map[string]spec.Access{}
		for range 1 + random.IntN(6) {
			dest, access := dirs[random.IntN(len(dirs))], []spec.Access{spec.Read, spec.Write, spec.Deny, spec.Tmpfs}[random.IntN(4)]
			flags += forms[access] + dest
			for _, dir := range dirs {
				if spec.Within(dir, dest) {
					want[dir] = access
				}
			}
		}
		index := f.must(flags).Spec.Index()
		for _, dir := range dirs {
			got := index.Access(f.root + "/" + dir)
			if got != want[dir] && (want[dir] != spec.Deny || got != spec.Tmpfs) { // a tmpfs hides it as well
				t.Fatalf("%s: %s is %v, want %v", flags, dir, got, want[dir])
			}
		}
	}
}

func TestDocsGiveEveryFlag(t *testing.T) {
	page, err := os.ReadFile("../../docs/bubblewrap.md")
	if err != nil {
		t.Fatal(err)
	}
	var table string
	for _, f := range Flags() {
		table += fmt.Sprintf("| `%s` | %s | %s |\n", strings.TrimSpace(f.Name+" "+f.Values), map[bool]string{true: "refused", false: "taken"}[f.Refused()], f.Effect)
	}
	if !strings.Contains(string(page), "|---|\n"+table+"\n") {
		t.Errorf("the table should be:\n%s", table)
	}
}

func FuzzTranslate(fuzz *testing.F) {
	for _, seed := range []string{
		"rw:p ro:p/a --tmpfs @/p/b --dir @/p/b/c --remount-ro @/p", "--dev /dev --proc /proc --chdir / --unshare-all",
		"--args 3 --seccomp 5 --argv0 x --cap-drop ALL", "--symlink o @/link ro:link --bind /dev/null @/o/../p/f",
	} {
		fuzz.Add(seed)
	}
	f := newFixture(fuzz)
	fuzz.Fuzz(func(t *testing.T, flags string) {
		translation, err := f.translate(flags)
		if err != nil || translation.Spec == nil {
			return
		}
		s := translation.Spec
		if s.Waived != 0 || s.Program.Path == "" || !filepath.IsAbs(s.Dir) {
			t.Errorf("%+v", s)
		}
		writes := strings.Contains(flags, "rw") || strings.Contains(flags, "--bind") || strings.Contains(flags, "--dev-bind")
		for _, g := range s.Grants {
			if !filepath.IsAbs(g.Path) || filepath.Clean(g.Path) != g.Path || g.Access == spec.Write && !writes {
				t.Errorf("granted %+v", g)
			}
		}
		translation.WithoutScratch(f.caller().Caller)
	})
}
