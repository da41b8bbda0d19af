// Package limits tests the limit flags from outside, as the watch holds them.
package limits

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // most of these tests wait; the command line still wins
	rig.Main(m, "gosandbox/test/limits/limithog")
}

// form is one way to put a command under limits: a command line in which FLAGS
// stands for them.
type form struct {
	*rig.Box
	line string
}

const plainRun = "gosandbox run FLAGS"

// eachForm runs f for each thing that a limit can be set on, and for a run as each user.
func eachForm(t *testing.T, f func(form)) {
	t.Parallel()
	t.Run("run", func(t *testing.T) { rig.Each(t, func(b *rig.Box) { f(form{b, plainRun}) }) })
	for name, line := range map[string]string{
		"call":            "gosandbox call-hold FLAGS -- gosandbox call-join",
		"member":          "gosandbox call-hold BIN -- gosandbox call-join FLAGS",
		"member of a run": "gosandbox run BIN --pass-fd 3 -- gosandbox call-join FLAGS",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f(form{rig.New(t, rig.Ordinary()), line})
		})
	}
}

// under is a command line that runs command under the flags.
func (f form) under(flags, command string) string {
	line := strings.Replace(f.line, "FLAGS", "BIN --status-fd 3 --memory-by watch "+flags, 1)
	return strings.ReplaceAll(line, "BIN", "--ro "+filepath.Dir(rig.Program("limithog"))) + " -- " + command + " 3>$O/status"
}

func (f form) run(flags, command string) rig.Result {
	f.Helper()
	return f.Sh(f.under(flags, command))
}

// timeOut runs a script, given a --timeout flag that leaves it the time to write
// the file ready. A member that joins late can write that after the timeout too.
func (f form) timeOut(script func(flag string) string) (r rig.Result) {
	f.Helper()
	f.Outrun(func(timeout time.Duration) bool {
		f.Must(os.RemoveAll(f.Path("ready")))
		deadline := time.Now().Add(timeout)
		r = f.Sh(script("--timeout " + timeout.String()))
		ready, err := os.Stat(f.Path("ready"))
		return err == nil && ready.ModTime().Before(deadline)
	})
	return r
}

// exit is the last line of --status-fd.
type exit struct {
	Code       int
	Limit      string
	CPU        float64 `json:"cpu_seconds"`
	PeakMemory int64   `json:"peak_memory_bytes"`
	MemoryBy   string  `json:"memory_by"`
}

func (f form) exit() (e exit) {
	f.Helper()
	lines := strings.Split(strings.TrimSpace(f.Read(f.Outside+"/status")), "\n")
	f.Must(json.Unmarshal([]byte(lines[len(lines)-1]), &e))
	return e
}

// stopped checks that the limit ended the command, and is named in both places.
func (f form) stopped(limit string, r rig.Result) exit {
	f.Helper()
	status := 137
	if limit == "timeout" {
		status = 124
	}
	r.Want(status, r.Stdout, "gosandbox: limit exceeded: --"+limit+" ", "peak memory", "CPU time")
	e := f.exit()
	if e.Code != status || e.Limit != limit {
		f.Errorf("status %+v, want code %d and limit %s", e, status, limit)
	}
	return e
}
