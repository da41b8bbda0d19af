package memory

import (
	"bufio"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const mib = 1 << 20

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call stands in for the launcher: one process group under a Bound.
type call struct {
	bound    *Bound
	cmd      *exec.Cmd
	shm      *os.File // the command's descriptor 3
	reaped   atomic.Int64
	ready    chan struct{} // closed when the command prints a line
	breached chan Breach
	rss      int64 // the sum of the descendants' peaks, after end
}

func (c *call) Pids() []int {
	pids := []int{c.cmd.Process.Pid}
	for i := 0; i < len(pids); i++ {
		for _, dir := range threadDirs(pids[i]) {
			for _, child := range words(dir, "children") {
				pids = append(pids, int(leadingNumber([]byte(child))))
			}
		}
	}
	return pids
}

func (c *call) Reaped() time.Duration { return time.Duration(c.reaped.Load()) }
func (c *call) SharedMemory() []int   { return []int{int(c.shm.Fd())} }
func (c *call) kill()                 { _ = unix.Kill(-c.cmd.Process.Pid, unix.SIGKILL) }

func start(t testing.TB, l spec.Limits, command ...string) *call {
	t.Helper()
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	bound, err := Open(l, false)
	must(t, err)
	shm, err := unix.MemfdCreate("shm", unix.MFD_CLOEXEC)
	must(t, err)
	c := &call{bound: bound, shm: os.NewFile(uintptr(shm), "shm"), ready: make(chan struct{}), breached: make(chan Breach, 1)}
	c.cmd = exec.Command(command[0], command[1:]...)
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.cmd.ExtraFiles = []*os.File{c.shm}
	stdin, err := c.cmd.StdinPipe()
	must(t, err)
	stdout, err := c.cmd.StdoutPipe()
	must(t, err)
	must(t, c.cmd.Start())
	if bound.Procs() >= 0 {
		_, err := unix.Write(bound.Procs(), []byte(strconv.Itoa(c.cmd.Process.Pid)))
		must(t, err)
	}
	must(t, stdin.Close())
	bound.Watch(c, func(b Breach) {
		c.kill()
		c.breached <- b
	})
	go func() {
		if _, err := bufio.NewReader(stdout).ReadString('\n'); err == nil {
			close(c.ready)
		}
	}()
	return c
}

// shell starts a script once it is under the limits.
func shell(t testing.TB, l spec.Limits, script string) *call {
	t.Helper()
	return start(t, l, "sh", "-c", "read _; "+script)
}

func (c *call) end(t testing.TB) Usage {
	t.Helper()
	c.kill()
	for {
		var r unix.Rusage
		pid, err := unix.Wait4(-c.cmd.Process.Pid, nil, 0, &r)
		if err == unix.ECHILD {
			break
		}
		c.reaped.Add(r.Utime.Nano() + r.Stime.Nano())
		if pid != c.cmd.Process.Pid { // whose peak includes ours, from before its exec
			c.rss += r.Maxrss << 10
		}
	}
	u := c.bound.Close()
	must(t, c.shm.Close())
	return u
}

// expect ends the call. It must have breached the limit named by flag, or, if
// that is "", have got ready and stayed within its limits.
func (c *call) expect(t testing.TB, flag string, by spec.MemoryBy) Usage { //nolint:unparam // a guest's tests expect a cgroup
	t.Helper()
	ready, got := c.ready, Breach{}
	if flag != "" {
		ready = nil
	}
	select {
	case got = <-c.breached:
	case <-ready:
		time.Sleep(120 * time.Millisecond) // for a false alarm to show
	case <-time.After(15 * time.Second):
		t.Error("neither ready nor stopped")
	}
	u := c.end(t)
	switch {
	case c.bound.Choice().By != by:
		t.Errorf("held by %+v, want %s", c.bound.Choice(), by.String())
	case flag == "" && u.Breach != nil:
		t.Errorf("%v, with a peak of %d MiB", u.Breach, u.PeakMemory/mib)
	case flag != "" && (got.Flag != flag || u.Breach == nil || *u.Breach != got || !strings.Contains(got.String(), by.String())):
		t.Errorf("reported %q, then %v; want --%s", got, u.Breach, flag)
	}
	return u
}
