package run

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"gosandbox/test/rig"
)

func TestExitStatus(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("plain", "echo text\n")
		b.Write("orphan", "#!/no/such/interpreter\n")
		b.Must(os.Chmod(b.Write("bare", "echo bare $1\n"), 0o755))
		b.Must(os.Chmod(b.Write("garbage", "\x7fELF\x02\x00\x00\x00"), 0o755))
		for _, c := range []struct {
			args   string
			status int
			stdout string
			stderr []string
		}{
			{"-- true", 0, "", nil},
			{"bash -c 'exit 42'", 42, "", nil},
			{"-- ./bare x", 0, "bare x\n", nil},
			{"-- sh -c 'kill -SEGV $$'", 139, "", nil},
			{"-- sh -c 'kill -TERM $$'", 143, "", nil},
			{"--timeout 0.1s -- sleep 99", 124, "", []string{"--timeout 100ms"}},
			{"--max-output 3 -- yes", 137, "y\ny", []string{"max-output"}},
			{"", 125, "", []string{"command"}},
			{"--timout 1 -- echo ran", 125, "", []string{"--timout", "--timeout"}},
			{"--rw absent -- echo ran", 125, "", []string{"absent"}},
			{"--waive files -- echo ran", 125, "", []string{"files"}},
			{"--pass-fd 9 -- echo ran", 125, "", []string{"descriptor 9 is not open"}},
			{"--deny-syscall unamee -- echo ran", 125, "", []string{"unamee", "did you mean uname?"}},
			{"-- ./plain", 126, "", []string{"plain", "permission denied"}},
			{"-- ./orphan", 126, "", []string{"/no/such/interpreter"}},
			{"-- ./garbage", 126, "", []string{"exec format error"}},
			{"-- /usr", 126, "", []string{"directory"}},
			{"-- no-such-command", 127, "", []string{"no-such-command", "not found"}},
			{"--exec -- sh -c 'exit 42'", 42, "", nil},
			{"--exec -- ./garbage", 126, "", []string{"exec format error"}},
			{"--exec --timeout 1 -- echo ran", 125, "", []string{"--timeout"}},
		} {
			b.Sh("gosandbox run "+c.args).Want(c.status, c.stdout, c.stderr...)
		}
		b.Sh("ls -A $TMPDIR").Want(0, "")
	})
}

func TestInterruptIsRaisedAgain(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		if r := b.Gosandbox("run", "sh", "-c", "kill -INT $$"); r.Signal != syscall.SIGINT {
			b.Errorf("after a command died of SIGINT: %+v", r)
		}
		if r := b.Gosandbox("run", "sh", "-c", "exit 130"); r.Signal != 0 || r.Status != 130 {
			b.Errorf("after a command exited with 130: %+v", r)
		}
	})
}

func TestStatusEvents(t *testing.T) {
	type event struct {
		Event, Limit, Error string
		Pid, Code, Signal   int
		Wall                float64 `json:"wall_seconds"`
		CPU                 float64 `json:"cpu_seconds"`
		Peak                int64   `json:"peak_memory_bytes"`
	}
	rig.Each(t, func(b *rig.Box) {
		events := func() (all []event) {
			for line := range strings.Lines(b.Read("status")) {
				var e event
				b.Must(json.Unmarshal([]byte(line), &e))
				all = append(all, e)
			}
			return all
		}
		b.Sh(`gosandbox run --status-fd 3 3>status -- sh -c 'echo $$ >pid; echo forged >&3; kill -USR1 $$'`).Want(138, "", "Bad file descriptor")
		e := events()
		if len(e) != 2 || e[0].Event != "start" || e[0].Pid != b.Pid("pid") ||
			e[1].Event != "exit" || e[1].Code != 138 || e[1].Signal != 10 || e[1].Wall <= 0 || e[1].CPU <= 0 || e[1].Peak < 100e3 {
			b.Errorf("events: %+v", e)
		}
		b.Sh(`gosandbox run --status-fd 3 3>status --timeout 0.05 -- sleep 99`).Want(124, "")
		if e := events(); len(e) != 2 || e[1].Limit != "timeout" || e[1].Code != 124 {
			b.Errorf("events of a timeout: %+v", e)
		}
	})
}
