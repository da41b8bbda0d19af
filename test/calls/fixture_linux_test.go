// Package calls tests call-hold, call-join and nested runs from outside.
package calls

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // most of these tests wait; the command line still wins
	rig.Main(m, "gosandbox/test/calls/calltry")
}

// box has ./try, which is calltry, and ./family in its working directory.
type box struct{ *rig.Box }

// family starts a child and an orphan, lists all three in NAME.pids and waits.
const family = `#!/bin/sh
sleep 60 & child=$!
orphan=$(sleep 60 >/dev/null & echo $!)
echo $$ $child $orphan >"$1.new" && mv "$1.new" "$1.pids"
[ "$2" = leave ] || wait
`

func each(t *testing.T, f func(box)) {
	t.Helper()
	rig.Each(t, func(b *rig.Box) { f(furnish(b)) })
}

// alone runs a heavy test once, as an ordinary user, and beside no other.
func alone(t *testing.T, f func(box)) {
	f(furnish(rig.New(t, rig.Ordinary())))
}

func furnish(b *rig.Box) box {
	if os.Link(rig.Program("calltry"), b.Path("try")) != nil {
		b.Sh(`cp "$(command -v calltry)" try`).Want(0, "")
	}
	b.Write("family", family)
	return box{b}
}

// cases runs f for each entry of a table, as each user.
func cases[C comparable](t *testing.T, table map[string]C, f func(box, C)) {
	t.Parallel()
	for name, c := range table {
		t.Run(name, func(t *testing.T) { each(t, func(b box) { f(b, c) }) })
	}
}

// pids waits for NAME.pids. The processes are killed when the test ends.
func (b box) pids(name string) []int {
	b.Helper()
	pids := b.Pids(name+".pids", 1)
	for _, pid := range pids {
		p, err := os.FindProcess(pid)
		b.Must(err)
		b.Cleanup(func() { _ = p.Kill() })
	}
	return pids
}

func (b box) wantReaped(pids []int) {
	b.Helper()
	for _, pid := range pids {
		if s := rig.State(pid); s != "" {
			b.Errorf("process %d of %v is still there, in state %s", pid, pids, s)
		}
	}
}

func (b box) wantRunning(pids []int) {
	b.Helper()
	for _, pid := range pids {
		if !rig.Running(pid) {
			b.Errorf("process %d of %v is gone", pid, pids)
		}
	}
}

func (b box) awaitDeath(pids []int) {
	b.Helper()
	for _, pid := range pids {
		b.Eventually(fmt.Sprintf("process %d of %v is gone", pid, pids), func() bool { return !rig.Running(pid) })
	}
}

// background runs a script, which should exec the process to be signalled.
func (b box) background(script string) *rig.Job {
	b.Helper()
	return b.Background(b.Command("bash", "-c", script))
}

// hold opens a call with no driver, which the box's later commands join.
func (b box) hold(flags string) *rig.Job {
	b.Helper()
	holder := b.background("exec gosandbox call-hold " + flags)
	b.setenv("GOSANDBOX_CALL", holder.Line())
	return holder
}

func (b box) setenv(name, value string) { b.Env = append(b.Env, name+"="+value) }
