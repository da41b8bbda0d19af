package env

import (
	"strings"
	"testing"

	"gosandbox/internal/spec"
)

func parse(t *testing.T, flags string) spec.Env {
	t.Helper()
	s, err := spec.Parse(spec.ModeProbe, strings.Fields(flags), spec.Caller{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return s.Env
}

func TestBuild(t *testing.T) {
	caller := strings.Fields("PATH=/a PATH=/b LC_ALL=C KEY=k HOME=/h junk GOSANDBOX_SPEC=s GOSANDBOX_CALL=c")
	for flags, want := range map[string]string{
		"":                                      "HOME=/p LC_ALL=C PATH=/a",
		"--inherit-env":                         "HOME=/p KEY=k LC_ALL=C PATH=/a",
		"--inherit-env --clear-env":             "HOME=/p",
		"--clear-env -e HOME -e KEY -e ABSENT":  "HOME=/h KEY=k",
		"--clear-env -e A=1 -e A -e B= -e C=$A": "A=1 B= C=$A HOME=/p",
		"--unset-env PATH --unset-env HOME":     "LC_ALL=C",
		"--clear-env -e GOSANDBOX_SPEC":         "HOME=/p",
	} {
		if got := strings.Join(Build(parse(t, flags), caller, "HOME=/p"), " "); got != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}

func TestMembersGetTheHoldersValues(t *testing.T) {
	e := parse(t, "-e KEY -e ABSENT").Pin([]string{"KEY=holder", "PATH=/holder"})
	got := strings.Join(Build(e, []string{"KEY=joiner", "ABSENT=joiner", "PATH=/joiner"}), " ")
	if want := "KEY=holder PATH=/joiner"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
