//go:build vm

package vm

import (
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) { Main(m) }

// The other tests are worth only as much as the guest is what they asked for.
func TestGuestIsAsDescribed(t *testing.T) {
	t.Parallel()
	kernel := Kernels[0]
	cases := []struct {
		job    Job
		output string
		status int
	}{
		{Job{Name: "kernel", Script: "uname -r | cut -d. -f1,2"}, kernel.Version, 0},
		{Job{Name: "user", Script: "id -un; echo failed >&2; exit 3"}, "user\nfailed", 3},
		{Job{Name: "root", Script: "id -u", Root: true}, "0", 0},
		{Job{Name: "timeout", Script: "sleep 60", Timeout: 100 * time.Millisecond}, "", 137},
		{Job{Name: "no landlock", Script: "cd /sys/kernel; mount -t securityfs none security; cat security/lsm", Root: true}, "lockdown,capability,yama", 0},
		{Job{Name: "yama", Script: "cat /proc/sys/kernel/yama/ptrace_scope"}, "2", 0},
		{Job{Name: "loopback alone", Script: "cd /sys/class/net; grep -H . */flags"}, "lo/flags:0x9", 0},
		{Job{Name: "swap", Script: "grep -c ^/dev /proc/swaps"}, "1", 0},
		{Job{Name: "writable", Script: "touch a ~/a /tmp/a /dev/shm/a /mnt/9p/a; exec 3<>/dev/ptmx; ls /dev/pts/0"}, "/dev/pts/0", 0},
		{Job{Name: "host's programs", Script: `bash -c 'python3 -Sc "print(6*7)"'`}, "42", 0},
	}
	var jobs []Job
	for _, c := range cases {
		jobs = append(jobs, c.job)
	}
	for i, r := range (Guest{Kernel: kernel, HostRoot: true, NoLandlock: true, Yama: 2}).Run(t, jobs...) {
		if c := cases[i]; strings.TrimSpace(r.Output) != c.output || r.Status != c.status || r.TimedOut != (c.job.Timeout > 0) {
			t.Errorf("got %+v, want output %q and status %d", r, c.output, c.status)
		}
	}
}
