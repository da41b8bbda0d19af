package network

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

// host decides the supervisor's path. Below ABI 9 it judges UNIX sockets, and below
// 4 nothing else judges TCP. In Docker it cannot copy descriptors, so it makes the sockets.
type host = hosts.Host

type box struct {
	*rig.Box
	host host
}

// newBox is for a test that runs once, on this host.
func newBox(t *testing.T, uid int) box {
	needWorld(t)
	return box{Box: rig.New(t, uid)}
}

// everywhere runs f on each kind of host, as each user.
func everywhere(t *testing.T, f func(box)) { on(t, f, allHosts...) }

// allHosts has one for each path. The build tag soak adds the other pairings.
var allHosts = []host{{}, {ABI: 2}, {Docker: true}, {ABI: 6, Docker: true}}

// atExtremes is for tests that cost more: the paths between these two are mixtures.
func atExtremes(t *testing.T, f func(box)) { on(t, f, host{}, host{ABI: 2, Docker: true}) }

func on(t *testing.T, f func(box), list ...host) {
	needWorld(t)
	hosts.Each(t, list, func(h host, b *rig.Box) { f(box{b, h}) })
}

func (b box) binary() string { return b.host.Gosandbox(b.Box) }

func (b box) gosandbox(args ...string) *exec.Cmd {
	return b.host.Command(b.Box, append([]string{b.binary()}, args...)...)
}

// confined prepares a run. flags is split at spaces.
func (b box) confined(flags string, command ...string) *exec.Cmd {
	return b.gosandbox(slices.Concat([]string{"run"}, strings.Fields(flags), []string{"--"}, command)...)
}

// nested is the flags for a run inside a run.
func (b box) nested(outer, inner string) string {
	return fmt.Sprintf("%s -e GOSANDBOX_TEST_ABI -- %s run %s", outer, b.binary(), inner)
}

func (b box) run(flags string, command ...string) rig.Result {
	b.Helper()
	return b.Start(b.confined(flags, command...))()
}

func (b box) unconfined(command ...string) rig.Result {
	b.Helper()
	return b.Start(b.Command(command[0], command[1:]...))()
}

//go:embed testdata
var testdata embed.FS

func source(name string) string {
	text, _ := testdata.ReadFile("testdata/" + name)
	return string(text)
}

// python is the command that runs statements after the helpers of prelude.py.
func (b box) python(statements string, values ...any) []string {
	rig.Need(b, "python3")
	if len(values) > 0 {
		statements = fmt.Sprintf(statements, values...)
	}
	return []string{"/usr/bin/env", "python3", "-ISc", source("prelude.py") + statements}
}

// passes checks that Python statements, which assert, all hold in a run.
func (b box) passes(flags, statements string, values ...any) {
	b.Helper()
	b.succeeded(b.run(flags, b.python(statements, values...)...))
}

// passesUnconfined is the control for passes.
func (b box) passesUnconfined(statements string, values ...any) {
	b.Helper()
	b.succeeded(b.unconfined(b.python(statements, values...)...))
}

func (b box) succeeded(r rig.Result) {
	b.Helper()
	if r.Status != 0 || r.Stderr != "" {
		b.Errorf("status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
	}
}

// finish lets a command that has paused go on to its end.
func (b box) finish(job *rig.Job) {
	b.Helper()
	job.Resume()
	b.succeeded(job.Wait())
}

// shared runs a command once, to make a fixture in the world's directory.
func shared(file string, command ...string) func(box) {
	once := sync.OnceValue(func() error {
		if err := os.WriteFile(world+"/"+file, []byte(source(file)), 0o644); err != nil {
			return err
		}
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = world
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%q: %w\n%s", command, err, out)
		}
		return nil
	})
	return func(b box) {
		rig.Need(b, command[0])
		b.Must(once())
	}
}
