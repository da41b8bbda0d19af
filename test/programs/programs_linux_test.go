// Package programs_test runs ordinary programs with no flags.
package programs_test

import (
	"embed"
	"io/fs"
	"strings"
	"testing"

	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

func TestMain(m *testing.M) { rig.Main(m, hosts.InDocker) }

//go:embed testdata
var testdata embed.FS

// program is a script in testdata. It checks its own work, and ends by printing "done".
type program struct {
	script string
	tools  string
	heavy  bool // not for a slow guest
	old    bool // also in Docker, on the oldest kernel
}

var programs = []program{
	{script: "shell", old: true},
	{script: "signals", tools: "timeout", old: true},
	{script: "archives", tools: "tar rsync", old: true},
	{script: "git", tools: "git"},
	{script: "make", tools: "make gcc ninja"},
	{script: "libc", tools: "gcc musl-gcc", old: true},
	{script: "tracers", tools: "gcc strace"},
	{script: "terminals", tools: "script tmux", old: true},
	{script: "python", tools: "python3", old: true},
	{script: "venv", tools: "python3"},
	{script: "node", tools: "node", heavy: true},
	{script: "npm", tools: "npm tar", heavy: true},
}

// install copies the files whose names start with name to the working directory.
func install(b *rig.Box, name string) {
	paths, err := fs.Glob(testdata, "testdata/"+name+".*")
	b.Must(err)
	for _, path := range paths {
		text, err := testdata.ReadFile(path)
		b.Must(err)
		b.Write(strings.TrimPrefix(path, "testdata/"), string(text))
	}
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	for _, p := range programs {
		t.Run(p.script, func(t *testing.T) {
			rig.Need(t, strings.Fields(p.tools)...)
			if p.heavy && testing.Short() {
				t.Skip("heavy")
			}
			on := []hosts.Host{{}}
			if p.old {
				on = append(on, hosts.Host{Docker: true, ABI: 2})
			}
			hosts.Each(t, on, func(h hosts.Host, b *rig.Box) {
				install(b, p.script)
				h.Sh(b, "gosandbox run -- bash -euo pipefail "+p.script+".sh").Want(0, "done\n")
				b.Sh(`find "$TMPDIR" "$HOME" -mindepth 1`).Want(0, "")
			})
		})
	}
}
