package limits

import (
	"strings"
	"testing"
)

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
		f.timeOut(func(flag string) string {
			return "exec 4<>$O/pipe; " + f.under("--max-output 1G "+flag, "sh -c 'head -c 100000 /dev/zero; : >ready'") + " >$O/pipe"
		}).Want(124, "", "--timeout")
	})
}
