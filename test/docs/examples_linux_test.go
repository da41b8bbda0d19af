package docs

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestReadme(t *testing.T)  { runExamples(t, "README.md") }
func TestRecipes(t *testing.T) { runExamples(t, "docs/recipes.md") }

// carvesOut finds the examples that need a namespace. boxed uses the agent profile.
var carvesOut = regexp.MustCompile(`--deny |--tmpfs |\./boxed `)

func runExamples(t *testing.T, page string) {
	rig.Need(t, "make", "git", "python3", "rev")
	blocks := readPage(t, page).blocks
	examples := 0
	for _, example := range blocks {
		run := map[string]func(*rig.Box, string){"sh": runScript, "console": runTranscript}[example.language]
		if run == nil || strings.HasPrefix(example.mark, "file: ") || strings.HasPrefix(example.mark, "not run: ") {
			continue
		}
		examples++
		t.Run(fmt.Sprint("line ", example.line), func(t *testing.T) {
			rig.Each(t, func(b *rig.Box) {
				if carvesOut.MatchString(example.text) {
					b.NeedNamespaces()
				}
				furnish(b, blocks)
				run(b, example.text)
			})
		})
	}
	if examples == 0 {
		t.Errorf("%s has no example to run", page)
	}
}

// furnish writes the toy project, and the page's own files.
func furnish(b *rig.Box, blocks []block) {
	b.Write("Makefile", "all deps test:\n\t@echo ok\n")
	b.Write("build.sh", "#!/bin/sh\necho ok\n")
	b.Write(".env", "TOKEN=fixture\n")
	b.Write(b.Home+"/.ssh/id_ed25519", "fixture\n")
	for _, file := range blocks {
		if name, ok := strings.CutPrefix(file.mark, "file: "); ok {
			b.Write(name, file.text)
		}
	}
}

func runScript(b *rig.Box, script string) {
	if r := b.Sh("set -e\n" + script); r.Status != 0 {
		b.Errorf("%s\nstatus %d\n%s%s", script, r.Status, r.Stdout, r.Stderr)
	}
}

func runTranscript(b *rig.Box, transcript string) {
	script, pattern, continued := "exec 2>&1\n", "", false
	for line := range strings.Lines(transcript) {
		switch command, ok := strings.CutPrefix(line, "$ "); {
		case ok || continued:
			script += command
			continued = strings.HasSuffix(line, "\\\n")
		case line == "...\n":
			pattern += `(.*\n)*`
		default:
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*")
		}
	}
	got := strings.NewReplacer(b.Dir, "/home/you/project", b.Home, "/home/you").Replace(b.Sh(script).Stdout)
	if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		b.Errorf("%s\nprinted instead:\n%s", transcript, got)
	}
}

func TestSystemdUnit(t *testing.T) {
	rig.Need(t, "systemd-analyze", "python3")
	blocks := readPage(t, "docs/recipes.md").blocks
	rig.Each(t, func(b *rig.Box) {
		furnish(b, blocks)
		unit := strings.ReplaceAll(b.Read("report.service"), "/usr/bin/gosandbox", rig.Program("gosandbox"))
		b.Write("report.service", unit)
		b.Write("control.service", strings.Replace(unit, "Delegate", "Delegat", 1))
		b.Sh(`systemd-analyze verify ./report.service`).Want(0, "")
		b.Sh(`systemd-analyze verify ./control.service || :`).Want(0, "", "Delegat")
		b.Sh(`gosandbox probe $(sed -n 's/^ExecStart=[^ ]* run //p' report.service) | tail -n 1`).Want(0, "this run would start\n")
	})
}
