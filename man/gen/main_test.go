package main

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"gosandbox/internal/spec"
	"gosandbox/test/rig"
)

func TestPagesFollowTheTable(t *testing.T) {
	for file, part := range pages() {
		if old, fresh, err := refresh(file, part); err != nil {
			t.Error(err)
		} else if old != fresh {
			t.Errorf("%s has drifted from the table of options: run make generate", file)
		}
	}
}

func TestPagesRender(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs man-db")
	}
	rig.Need(t, "man")
	render := func(file string) string {
		var warnings strings.Builder
		man := exec.Command("man", "--warnings", "-l", file)
		man.Env, man.Stderr = append(os.Environ(), "MANWIDTH=80", "LC_ALL=C.UTF-8"), &warnings
		text, err := man.Output()
		if err != nil || warnings.Len() > 0 {
			t.Fatalf("%s: %v\n%s", file, err, &warnings)
		}
		return string(text)
	}
	command, profile := render("../gosandbox.1"), render("../gosandbox-profile.5")
	for _, o := range spec.Options() {
		if o.InProfile() && !strings.Contains(profile, " "+o.Name+" = ") || !o.InProfile() && !strings.Contains(command, " --"+o.Name) {
			t.Errorf("the manual does not show %s", o.Name)
		}
	}
}
