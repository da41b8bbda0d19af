// Package rig runs the built binary for the black-box tests.
package rig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// binVar names a directory that holds the binaries, already built, as in a guest
// that has no compiler. Otherwise Main builds them.
const binVar = "GOSANDBOX_TEST_BIN"

// Patience is how long anything may take before a test calls it hung.
var Patience = 30 * time.Second

// bin holds gosandbox, and whatever else the tests put on the PATH. Every user
// can read it, which the checkout may not allow.
var bin string

// Main is a test package's TestMain. programs are the project's other main
// packages that its tests need on the PATH.
func Main(m *testing.M, programs ...string) {
	os.Exit(func() int {
		if patience, err := time.ParseDuration(os.Getenv("GOSANDBOX_TEST_PATIENCE")); err == nil {
			Patience = patience
		}
		if bin = os.Getenv(binVar); bin != "" {
			return m.Run()
		}
		var err error
		if bin, err = os.MkdirTemp("/tmp", "rig"); err == nil {
			defer func() { _ = os.RemoveAll(bin) }()
			err = errors.Join(os.Chmod(bin, 0o755), Build(bin, "", append(programs, "gosandbox/cmd/gosandbox")...))
		}
		if err != nil {
			fmt.Println(err)
			return 1
		}
		return m.Run()
	}())
}

// Program is the path of gosandbox, or of another program that Main built.
func Program(name string) string { return filepath.Join(bin, name) }

// SystemPath is where the tests look for tools: not in anybody's home.
const SystemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// find looks a tool up on the tests' own PATH.
func find(tool string) string {
	for dir := range strings.SplitSeq(bin+":"+SystemPath, ":") {
		if path, err := exec.LookPath(filepath.Join(dir, tool)); err == nil && !strings.Contains(tool, "/") {
			return path
		}
	}
	return ""
}

// Need skips the test if a tool is missing, and fails it under CI=true.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if find(tool) == "" {
			Lacks(t, tool)
		}
	}
}

// Lacks skips the test for want of something, and fails it under CI=true.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// Nobody is the ordinary user that root's tests also run as.
const Nobody = 65534

// Ordinary is the least privileged user that we can be.
func Ordinary() int { return cmp.Or(os.Geteuid(), Nobody) }

// Box is a user, and fixtures of that user's.
type Box struct {
	testing.TB
	UID     int
	Dir     string // the working directory, which a run is granted
	Outside string // $O, which it is not
	Home    string // $HOME
	Tmp     string // $TMPDIR, where the private directories are made
	Env     []string
}

// Each runs f in parallel as each user that we can be: root and an ordinary
// user, or else just ourselves.
func Each(t *testing.T, f func(*Box)) {
	t.Helper()
	t.Parallel()
	users := []int{os.Geteuid()}
	if users[0] == 0 {
		users = append(users, Nobody)
	}
	for _, uid := range users {
		t.Run(map[bool]string{true: "root", false: "user"}[uid == 0], func(t *testing.T) {
			t.Parallel()
			f(New(t, uid))
		})
	}
}

// New makes fresh fixtures for a user.
func New(t testing.TB, uid int) *Box {
	t.Helper()
	top, err := os.MkdirTemp("/tmp", "box")
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	b := &Box{TB: t, UID: uid, Dir: top + "/work", Outside: top + "/outside", Home: top + "/home", Tmp: top + "/tmp"}
	b.Must(err)
	t.Cleanup(func() {
		if os.RemoveAll(top) != nil { // a test left modes that shut us out
			_ = exec.Command("chmod", "-R", "u+rwx", top).Run()
			_ = os.RemoveAll(top)
		}
	})
	b.Must(os.Chmod(top, 0o755))
	for _, dir := range []string{b.Dir, b.Outside, b.Home, b.Tmp} {
		b.Mkdir(dir)
	}
	b.Env = []string{"PATH=" + bin + ":" + SystemPath, "HOME=" + b.Home, "TMPDIR=" + b.Tmp, "O=" + b.Outside, "LANG=C.UTF-8", "TERM=xterm"}
	return b
}

// Must ends the test if err is not nil.
func (b *Box) Must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// Path makes a path absolute, starting at the working directory.
func (b *Box) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(b.Dir, name)
}

func (b *Box) own(path string) {
	b.Helper()
	if b.UID != os.Geteuid() {
		b.Must(os.Lchown(path, b.UID, b.UID))
	}
}

// Mkdir makes a directory of the user's, and those above it.
func (b *Box) Mkdir(name string) {
	b.Helper()
	path := b.Path(name)
	if _, err := os.Stat(path); err != nil {
		b.Mkdir(filepath.Dir(path))
		b.Must(os.Mkdir(path, 0o755))
		b.own(path)
	}
}

// Write makes a file of the user's, executable if it starts with #!, and
// returns its path.
func (b *Box) Write(name, text string) string {
	b.Helper()
	path, mode := b.Path(name), os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	b.Mkdir(filepath.Dir(path))
	syscall.ForkLock.RLock() // a parallel test's child would hold it busy
	err := os.WriteFile(path, []byte(text), mode)
	syscall.ForkLock.RUnlock()
	b.Must(err)
	b.own(path)
	return path
}

// Read returns a file's text.
func (b *Box) Read(name string) string {
	b.Helper()
	text, err := os.ReadFile(b.Path(name))
	b.Must(err)
	return string(text)
}

// Exists reports whether a file does.
func (b *Box) Exists(name string) bool {
	_, err := os.Stat(b.Path(name))
	return err == nil
}

// Command prepares a program to run as the user, in a session of its own so that
// it can reach neither our terminal nor our group.
func (b *Box) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(cmp.Or(find(name), name), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = b.Dir, b.Env, Patience
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if b.UID != os.Geteuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(b.UID), Gid: uint32(b.UID)}
	}
	return cmd
}

// Result is how a command ended. Status is as a shell would give it.
type Result struct {
	Stdout, Stderr string
	Status         int
	Signal         syscall.Signal

	box  *Box
	args []string
}

// Start starts a command, which is killed if it hangs or the test ends first,
// and returns the way to wait for it.
func (b *Box) Start(cmd *exec.Cmd) (wait func() Result) {
	b.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	b.Must(cmd.Start())
	// Command made it a session leader, so the group of its id is all ours.
	hung := time.AfterFunc(Patience, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	b.Cleanup(func() { _, _ = hung.Stop(), cmd.Process.Kill() })
	return func() Result {
		b.Helper()
		err := cmd.Wait()
		if !hung.Stop() || errors.Is(err, exec.ErrWaitDelay) {
			b.Fatalf("%q hung\nstdout: %s\nstderr: %s", cmd.Args, &stdout, &stderr)
		}
		r := Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode(), box: b, args: cmd.Args}
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			r.Signal, r.Status = status.Signal(), 128+int(status.Signal())
		}
		return r
	}
}

// Gosandbox runs gosandbox with these arguments.
func (b *Box) Gosandbox(args ...string) Result {
	b.Helper()
	return b.Start(b.Command("gosandbox", args...))()
}

// Sh runs a bash script, unconfined, with gosandbox on its PATH.
func (b *Box) Sh(script string) Result {
	b.Helper()
	return b.Start(b.Command("bash", "-c", script))()
}

// Want checks the status and all of stdout, and that stderr holds each of the
// texts. With none, a success must leave stderr empty.
func (r Result) Want(status int, stdout string, stderr ...string) Result {
	r.box.Helper()
	ok := r.Status == status && r.Stdout == stdout && (len(stderr) > 0 || status != 0 || r.Stderr == "")
	for _, text := range stderr {
		ok = ok && strings.Contains(r.Stderr, text)
	}
	if !ok {
		r.box.Errorf("%q\n got: status %d, stdout %q, stderr %q\nwant: status %d, stdout %q, stderr with %q",
			r.args[1:], r.Status, r.Stdout, r.Stderr, status, stdout, stderr)
	}
	return r
}

// Outrun calls try with a timeout, and again with twice the time for as long as
// try reports that the timeout fired before its command was ready.
func (b *Box) Outrun(try func(timeout time.Duration) (ready bool)) {
	b.Helper()
	for timeout := (Patience / 30).Round(time.Millisecond); !try(timeout); timeout *= 2 {
		if b.Failed() || 2*timeout >= Patience {
			b.Fatalf("the command was not ready within %v", timeout)
		}
	}
}

// Eventually waits until done, and ends the test if that takes too long.
func (b *Box) Eventually(what string, done func() bool) {
	b.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("timed out waiting until %s", what)
		}
	}
}
