package limits

import "testing"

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
				r := f.timeOut(func(flag string) string { return f.under(flag, "sh script") })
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
