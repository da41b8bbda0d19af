package limits

import (
	"strings"
	"testing"

	"gosandbox/test/rig"
)

func TestPids(t *testing.T) {
	eachForm(t, func(f form) {
		f.Write("forks", "for i in $(seq $1); do sleep $2 & done; wait")
		f.run("--pids 20", "sh forks 5 0.1").Want(0, "")
		f.stopped("pids", f.run("--pids 20", "sh forks 50 20"))
	})
}

func TestCPUTime(t *testing.T) {
	eachForm(t, func(f form) {
		f.run("--cpu-time 10s", "true").Want(0, "")
		for _, spin := range []string{":", "/bin/true", "(/bin/true &) | cat"} { // itself, children, orphans
			if e := f.stopped("cpu-time", f.run("--cpu-time 100ms", "sh -c 'while :; do "+spin+"; done'")); e.CPU < 0.1 {
				f.Errorf("%s: status %+v", spin, e)
			}
		}
	})
}

func TestTimeout(t *testing.T) {
	for name, c := range map[string]struct{ script, stdout string }{
		"pipeline":     {"sleep 60 | { : >ready; cat; }", ""},
		"cleans up":    {"trap 'sleep 0.1; echo term; exit 0' TERM; sleep 60 & : >ready; wait", "term\n"},
		"carries on":   {"trap 'echo term' TERM; : >ready; while :; do sleep 60 & wait; done", "term\n"},
		"stops itself": {"trap 'echo term; exit 0' TERM; : >ready; kill -STOP $$; sleep 60", "term\n"},
	} {
		t.Run(name, func(t *testing.T) {
			eachForm(t, func(f form) {
				f.Write("script", c.script)
				var r rig.Result
				f.Outrun(func(timeout string) bool {
					r = f.run(timeout, "sh script")
					return f.Exists("ready")
				})
				f.stopped("timeout", r.Want(124, c.stdout, ""))
			})
		})
	}
}

func TestWithinTheTimeout(t *testing.T) {
	eachForm(t, func(f form) {
		if f.run("--timeout 2m30s", "sh -c 'exit 3'").Want(3, ""); f.exit().Limit != "" {
			f.Errorf("status %+v", f.exit())
		}
	})
}

func TestMaxOutput(t *testing.T) {
	eachForm(t, func(f form) {
		f.run("--max-output 4", "echo 123").Want(0, "123\n")
		f.stopped("max-output", f.run("--max-output 3", "echo 123").Want(137, "123", ""))
		f.stopped("max-output", f.run("--max-output 1M", "yes").Want(137, strings.Repeat("y\n", 1<<19), ""))

		const both = "sh -c 'while :; do printf %%; printf @ >&2; done'"
		r := f.run("--max-output 101", both)
		if f.stopped("max-output", r); strings.Count(r.Stdout, "%")+strings.Count(r.Stderr, "@") != 101 {
			f.Errorf("two files got %q and %q", r.Stdout, r.Stderr)
		}
		r = f.Sh(f.under("--max-output 101", both) + " 2>&1")
		if !strings.HasPrefix(r.Stdout, strings.Repeat("%@", 50)+"%gosandbox: ") {
			f.Errorf("one file got %q", r.Stdout)
		}
	})
}

func TestMaxOutputAndItsReader(t *testing.T) {
	eachForm(t, func(f form) {
		// More than one pipe holds, and less than two: the command is gone first.
		f.Sh(f.under("--max-output 100000", "yes")+" 2>ended | { sleep 0.2; wc -c; }").Want(0, "100000\n")
		f.Sh(f.under("--max-output 1G", "yes")+" | head -n 1; echo ${PIPESTATUS[0]}").Want(0, "y\n141\n")
	})
}

func TestStuckReaderDoesNotOutlastTheTimeout(t *testing.T) {
	eachForm(t, func(f form) {
		f.Sh("mkfifo $O/pipe").Want(0, "")
		f.Outrun(func(timeout string) bool {
			f.Sh("exec 4<>$O/pipe; "+f.under("--max-output 1G "+timeout, "sh -c 'head -c 100000 /dev/zero; : >ready'")+" >$O/pipe").
				Want(124, "", "--timeout")
			return f.Exists("ready")
		})
	})
}

func TestMaxFileSize(t *testing.T) {
	eachForm(t, func(f form) {
		f.run("--max-file-size 1K", "sh -c 'head -c 1024 /dev/zero >f'").Want(0, "")
		if f.run("--max-file-size 1K", "sh -c 'head -c 1025 /dev/zero >g'").Want(1, "", "File too large"); len(f.Read("g")) != 1024 {
			f.Errorf("the file has %d bytes", len(f.Read("g")))
		}
	})
}
