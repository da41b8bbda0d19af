package cli

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gosandbox/internal/spec"
	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestTranscripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", rig.Program("")+":"+rig.SystemPath)
			env.Setenv("HOME", env.WorkDir+"/home")
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "need-namespaces": needNamespaces},
	})
}

// needNamespaces is a command and no condition, since it must be able to fail.
func needNamespaces(ts *testscript.TestScript, _ bool, _ []string) {
	rig.New(ts.Value("t").(testing.TB), os.Geteuid()).NeedNamespaces()
}

// status is `status N COMMAND...`: exec, with the exact exit status.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("status %d, want %s", got, args[0])
	}
}

func TestEverySubcommandHasHelp(t *testing.T) {
	t.Parallel()
	b := rig.New(t, os.Geteuid())
	manual, err := os.ReadFile("../../man/gosandbox.1")
	b.Must(err)
	overview := b.Gosandbox("--help").Stdout
	checkLayout(t, overview)
	_, list, _ := strings.Cut(overview, "Subcommands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	pages := map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^  (\S+)`).FindAllStringSubmatch(list, -1) {
		name := row[1]
		pages[name] = b.Gosandbox("help", name).Stdout
		checkLayout(t, pages[name])
		if name != "bwrap" { // its --help is bubblewrap's flag
			b.Gosandbox(name, "--help").Want(0, pages[name])
		}
		if !strings.Contains(string(manual), ".TP\n.B "+strings.ReplaceAll(name, "-", `\-`)+"\n") {
			t.Errorf("the manual does not describe %s", name)
		}
	}
	for mode := range spec.ModeNone {
		for _, o := range spec.Options() {
			shown := regexp.MustCompile(`(?m)^  (-., |    )--` + o.Name + `[ \[\n]`).MatchString(pages[mode.String()])
			if shown != o.Takes(mode) {
				t.Errorf("%s --%s: shown is %t, taken is %t", mode, o.Name, shown, !shown)
			}
		}
	}
}

func checkLayout(t *testing.T, page string) {
	t.Helper()
	if !regexp.MustCompile(`^.+\n\nExamples:\n  .*gosandbox `).MatchString(page) {
		t.Errorf("this help does not open with examples:\n%s", page)
	}
	if line := regexp.MustCompile(`.{81,}`).FindString(page); line != "" {
		t.Errorf("this line is too wide: %s", line)
	}
}
