package macos

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"gosandbox/test/rig"
)

func newBox(t *testing.T) *rig.Box {
	t.Parallel()
	needLauncher(t)
	return rig.New(t, os.Geteuid())
}

func wantGone(b *rig.Box, name string) {
	b.Helper()
	if pid := b.Pid(name); rig.Running(pid) {
		b.Errorf("%s outlived the run", name)
	}
}

func wantTidy(b *rig.Box) {
	b.Helper()
	if left, err := os.ReadDir(b.Tmp); err != nil || len(left) > 0 {
		b.Errorf("left behind: %v, %v", left, err)
	}
}

func TestExitStatus(t *testing.T) {
	b := newBox(t)
	for _, status := range []int{0, 1, 65, 71, 255} { // sandbox-exec's own are among them
		b.Gosandbox("run", "sh", "-c", fmt.Sprint("echo out; echo err >&2; exit ", status)).Want(status, "out\n", "err\n")
	}
	b.Gosandbox("run", "sh", "-c", "kill -USR1 $$").Want(128+int(syscall.SIGUSR1), "")
	if r := b.Gosandbox("run", "sh", "-c", "kill -INT $$"); r.Signal != syscall.SIGINT {
		t.Errorf("SIGINT was not raised again: %+v", r)
	}
	b.Gosandbox("run", "no-such-command").Want(127, "", "not found")
	b.Must(os.Chmod(b.Write("garbage", "\x00\x01\x02"), 0o755))
	b.Gosandbox("run", "./garbage").Want(126, "", "cannot execute ./garbage")
	wantTidy(b)
}

func TestArgumentsAndEnvironment(t *testing.T) {
	b := newBox(t)
	b.Gosandbox("run", "printf", "[%s]", "", "-DP1=x", "a\nb", "\xff").Want(0, "[][-DP1=x][a\nb][\xff]")
	b.Gosandbox("run", "sh", "-c", "echo $0").Want(0, "sh\n")
	b.Env = append(b.Env, "SECRET=1", "PASSED=2")
	b.Gosandbox("run", "-e", "PASSED", "-e", "SET=3", "sh", "-c", `echo "$SECRET,$PASSED,$SET,$TERM,$HTTP_PROXY"`).Want(0, ",2,3,xterm,\n")
}

func TestPrivateDirectories(t *testing.T) {
	b := newBox(t)
	r := b.Gosandbox("run", "sh", "-c", `mkdir -p "$TMPDIR/a/b" && chmod 0 "$TMPDIR/a" && touch "$HOME/c" && echo "$TMPDIR" "$HOME"`)
	if dirs := strings.Fields(r.Stdout); r.Status != 0 || len(dirs) != 2 || dirs[0] == dirs[1] || strings.Count(r.Stdout, b.Tmp+"/") != 2 {
		t.Errorf("got %+v", r)
	}
	wantTidy(b)
}

func TestDescriptors(t *testing.T) {
	b := newBox(t)
	const open = `bash -c 'for fd in {3..40}; do if [ -e /dev/fd/$fd ]; then echo $fd; fi; done; true'`
	b.Write("in", "text\n")
	b.Sh(`gosandbox run `+open+` 3<in 30<in`).Want(0, "")
	b.Sh(`gosandbox run --pass-fd 3:7 --pass-fd 4 `+open+` 3<in 4<in 5<in 30<in`).Want(0, "4\n7\n")
	b.Sh(`cat in | gosandbox run --pass-fd 3:2 sh -c 'cat >&2' 3>&1`).Want(0, "text\n")
}

func TestSignalsReachTheCommand(t *testing.T) {
	b := newBox(t)
	cmd := b.Command("gosandbox", "run", "sh", "-c", `trap 'echo term; exit 3' TERM; sleep 300 & echo $! >pid; wait`)
	wait := b.Start(cmd)
	b.Pid("pid")
	b.Must(cmd.Process.Signal(syscall.SIGTERM))
	wait().Want(3, "term\n")
	b.Sh(`trap '' HUP; gosandbox run sh -c 'kill -HUP $$; echo alive'`).Want(0, "alive\n")
	b.Sh(`gosandbox run sh -c 'kill -HUP $$; echo alive'`).Want(129, "")
}

func TestTerminalIsLentWhenTheCommandReads(t *testing.T) {
	b := newBox(t)
	outer, inner, err := pty.Open()
	b.Must(err)
	defer func() { _, _ = outer.Close(), inner.Close() }()
	// Its output is no terminal, so the command starts in the background and is stopped.
	cmd := b.Command("gosandbox", "run", "head", "-n", "1")
	cmd.Stdin, cmd.SysProcAttr.Setctty = inner, true
	wait := b.Start(cmd)
	_, err = outer.WriteString("typed\n")
	b.Must(err)
	wait().Want(0, "typed\n")
}

func TestGroupEndsWithTheCommand(t *testing.T) {
	b := newBox(t)
	b.Gosandbox("run", "sh", "-c", `(trap '' TERM; sleep 300 & echo $! >orphan)`).Want(0, "")
	wantGone(b, "orphan")

	b.Gosandbox("run", "--waive", "teardown", "sh", "-c", `(until [ -e done ] || [ ! -e orphan ]; do sleep 0.02; done; echo $$ >ended) >/dev/null 2>&1 &`).Want(0, "")
	b.Write("done", "")
	b.Pid("ended")
}

func TestDieWithParent(t *testing.T) {
	b := newBox(t)
	b.Sh(`gosandbox run --die-with-parent sh -c 'echo $$ >pid; exec sleep 300' >/dev/null 2>&1 & until [ -s pid ]; do sleep 0.01; done`).Want(0, "")
	b.Eventually("the command is gone", func() bool { return !rig.Running(b.Pid("pid")) })
}

func TestLimits(t *testing.T) {
	b := newBox(t)
	b.Gosandbox("run", "--timeout", "100ms", "sleep", "300").Want(124, "", "timeout")
	b.Gosandbox("run", "--max-output", "6", "yes").Want(137, "y\ny\ny\n", "max-output")
	b.Gosandbox("run", "--max-output", "6", "echo", "fits").Want(0, "fits\n")
	b.Gosandbox("run", "--max-file-size", "1K", "sh", "-c", "dd if=/dev/zero of=big bs=1024 count=4").Want(1, "", "too large")
	const hog = `sh -c 'echo $$ >hog; exec dd if=/dev/zero of=/dev/null bs=67108864 count=%d' 2>/dev/null & wait`
	b.Gosandbox("run", "--memory", "32M", "sh", "-c", fmt.Sprintf(hog, 2000)).Want(137, "", "memory")
	wantGone(b, "hog")
	b.Gosandbox("run", "--memory", "256M", "sh", "-c", fmt.Sprintf(hog, 2)).Want(0, "")
	b.Gosandbox("run", "--pids", "4", "sh", "-c", "for i in 1 2 3 4 5 6 7 8; do sleep 300 & done; wait").Want(137, "", "pids")
	b.Gosandbox("run", "--cpu-time", "100ms", "sh", "-c", "while :; do :; done").Want(137, "", "cpu-time")
}

func TestStatus(t *testing.T) {
	b := newBox(t)
	b.Sh(`gosandbox run --status-fd 3 --memory 1G sh -c 'echo $$ >pid; exit 4' 3>status`).Want(4, "")
	var start, exit struct {
		Event     string
		Pid, Code int
		Peak      int64  `json:"peak_memory_bytes"`
		By        string `json:"memory_by"`
	}
	events := json.NewDecoder(strings.NewReader(b.Read("status")))
	b.Must(events.Decode(&start))
	b.Must(events.Decode(&exit))
	if start.Pid != b.Pid("pid") || exit.Event != "exit" || exit.Code != 4 || exit.Peak < 100<<10 || exit.Peak > 1<<30 || exit.By != "watch" {
		t.Errorf("got %s", b.Read("status"))
	}
}

// origin is a web server on the loopback address.
func origin(b *rig.Box) (address string) {
	rig.Need(b, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }))
	b.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAllowList(t *testing.T) {
	b := newBox(t)
	allowed, other := origin(b), origin(b)
	b.Gosandbox("run", "--allow", allowed, "curl", "-fsS", allowed).Want(0, "served")
	b.Gosandbox("run", "--allow", allowed, "curl", "-fsS", other).Want(22, "", "403")

	socket := b.Outside + "/broker"
	b.Start(b.Command("gosandbox", "egress-broker", "--socket", socket, "--allow", allowed))
	b.Eventually("the broker listens", func() bool { return b.Gosandbox("probe", "--broker", socket).Status == 0 })
	b.Gosandbox("run", "--broker", socket, "curl", "-fsS", allowed).Want(0, "served")
	b.Gosandbox("run", "--broker", socket, "curl", "-fsS", other).Want(22, "", "403")
}

func TestFlagsAreRefusedByName(t *testing.T) {
	b := newBox(t)
	for _, flag := range []string{"--explain", "--exec", "--lock-group", "--cpus 1", "--deny-syscall ptrace", "--tmpfs .", "--listen 8080", "--memory-by rlimit"} {
		name, _, _ := strings.Cut(flag, " ")
		b.Sh("gosandbox run "+flag+" echo ran").Want(125, "", "gosandbox: "+name, "macOS")
	}
	b.Gosandbox("learn", "-o", "out.toml", "echo", "ran").Want(125, "", "learn")
	wantTidy(b)
}

func TestProbe(t *testing.T) {
	b := newBox(t)
	if r := b.Gosandbox("probe"); r.Status != 0 || strings.Count(r.Stdout, "unlike on Linux") != 8 {
		t.Errorf("got %+v", r)
	}
	if r := b.Gosandbox("probe", "--cpus", "1"); r.Status != 125 || !strings.Contains(r.Stdout, "refused: --cpus") || strings.Contains(r.Stdout, "NOT HELD") {
		t.Errorf("got %+v", r)
	}
	wantTidy(b)
}
