// Package calls tests call-hold, call-join and nested runs from outside.
package calls

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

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
	f(furnish(rig.New(t, cmp.Or(os.Geteuid(), rig.Nobody))))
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

func (b box) exists(name string) bool {
	_, err := os.Stat(b.Path(name))
	return err == nil
}

// pids waits for NAME.pids. The processes are killed when the test ends.
func (b box) pids(name string) (pids []int) {
	b.Helper()
	b.Eventually(name+" has started", func() bool { return b.exists(name + ".pids") })
	for word := range strings.FieldsSeq(b.Read(name + ".pids")) {
		pid, err := strconv.Atoi(word)
		b.Must(err)
		p, err := os.FindProcess(pid)
		b.Must(err)
		b.Cleanup(func() { _ = p.Kill() })
		pids = append(pids, pid)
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

// job is a command in the background, whose stdin and stdout we hold.
type job struct {
	box
	cmd   *exec.Cmd
	stdin io.WriteCloser
	out   *bufio.Reader
	wait  func() rig.Result
}

// background runs a script, which should exec the process to be signalled.
func (b box) background(script string) *job {
	b.Helper()
	j := &job{box: b, cmd: b.Command("bash", "-c", script)}
	from, to, err := os.Pipe()
	b.Must(err)
	b.Cleanup(func() { _ = from.Close() })
	j.stdin, err = j.cmd.StdinPipe()
	b.Must(err)
	j.cmd.Stdout, j.out = to, bufio.NewReader(from)
	j.wait = b.Start(j.cmd)
	b.Must(to.Close())
	return j
}

func (j *job) line() string {
	j.Helper()
	line, err := j.out.ReadString('\n')
	if err != nil {
		j.Fatalf("%q printed no line: %+v", j.cmd.Args, j.wait())
	}
	return strings.TrimSuffix(line, "\n")
}

func (j *job) wantLine(want string) {
	j.Helper()
	if got := j.line(); got != want {
		j.Fatalf("%q printed %q, want %q", j.cmd.Args, got, want)
	}
}

func (j *job) signal(sig syscall.Signal) { j.Must(j.cmd.Process.Signal(sig)) }

// hangUp closes the job's stdin, and waits for it.
func (j *job) hangUp() rig.Result {
	j.Helper()
	j.Must(j.stdin.Close())
	return j.wait()
}

// hold opens a call with no driver, which the box's later commands join.
func (b box) hold(flags string) *job {
	b.Helper()
	holder := b.background("exec gosandbox call-hold " + flags)
	b.setenv("GOSANDBOX_CALL", holder.line())
	return holder
}

func (b box) setenv(name, value string) { b.Env = append(b.Env, name+"="+value) }

// serve accepts connections until the test ends. For TCP it puts the port in the
// named variable; otherwise name is the socket, in $O.
func (b box) serve(network, name string) {
	address := "127.0.0.1:0"
	if network == "unix" {
		address = b.Outside + "/" + name
	}
	l, err := net.Listen(network, address)
	b.Must(err)
	b.Cleanup(func() { _ = l.Close() })
	if network == "unix" {
		b.Must(os.Chmod(address, 0o777))
	} else {
		b.setenv(name, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			_ = c.Close()
		}
	}()
}

// slow is so many seconds, or more where the tests are given more patience.
func slow(seconds time.Duration) time.Duration { return seconds * rig.Patience / 30 }
