package spec

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fixture is a directory with a home, a project and a place outside both. In
// the strings that its methods take and return, @ stands for its root.
type fixture struct {
	testing.TB
	root   string
	caller Caller
}

// newFixture makes "dir/", "file", "file=TEXT", "program*=TEXT" and "link->TARGET".
func newFixture(t testing.TB, entries ...string) *fixture {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t, root, Caller{Dir: root + "/proj", Env: []string{"HOME=" + root + "/home", "PATH=" + root + "/bin:/usr/bin:/bin"}}}
	f.make(append([]string{"home/", "proj/", "out/"}, entries...)...)
	return f
}

func (f *fixture) make(entries ...string) {
	f.Helper()
	for _, entry := range entries {
		name, text, _ := strings.Cut(f.at(entry), "=")
		name, target, isLink := strings.Cut(name, "->")
		name, isProgram := strings.CutSuffix(f.root+"/"+name, "*")
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		switch {
		case err != nil || strings.HasSuffix(name, "/"):
		case isLink:
			err = os.Symlink(target, name)
		case isProgram:
			err = os.WriteFile(name, []byte(text), 0o755)
		default:
			err = os.WriteFile(name, []byte(text), 0o644)
		}
		if err != nil {
			f.Fatal(err)
		}
	}
}

func (f *fixture) at(text string) string     { return strings.ReplaceAll(text, "@/", f.root+"/") }
func (f *fixture) short(text string) string  { return strings.ReplaceAll(text, f.root, "@") }
func (f *fixture) args(line string) []string { return strings.Fields(f.at(line)) }

func (f *fixture) setenv(entries ...string) {
	for _, entry := range entries {
		f.caller.Env = append([]string{f.at(entry)}, f.caller.Env...)
	}
}

// try parses as probe does, so that the command is optional.
func (f *fixture) try(line string) (*Spec, error) { return Parse(ModeProbe, f.args(line), f.caller) }

func (f *fixture) parse(line string) *Spec {
	f.Helper()
	s, err := f.try(line)
	if err != nil {
		f.Fatalf("%s: %v", line, err)
	}
	return s
}

// refused checks that err is a Problem whose cause and remedy hold want.
func (f *fixture) refused(input string, err error, want string) {
	f.Helper()
	p, ok := errors.AsType[*Problem](err)
	if !ok {
		f.Errorf("%s: got %v, want a problem with %q", input, err, want)
	} else if got := f.short(p.Cause + " | " + p.Remedy); !strings.Contains(got, want) {
		f.Errorf("%s:\n got %s\nwant %s", input, got, want)
	}
}

// access checks pairs such as "rw:proj".
func (f *fixture) access(s *Spec, pairs string) {
	f.Helper()
	index := s.Index()
	for pair := range strings.FieldsSeq(pairs) {
		want, name, _ := strings.Cut(pair, ":")
		if got := index.Access(join(f.root, name)).String(); got != want {
			f.Errorf("access to %s is %s, want %s", name, got, want)
		}
	}
}
