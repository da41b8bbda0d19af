package conform_test

import (
	"regexp"
	"strings"
	"testing"

	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

const readOutside = `sh -c 'echo in >own && cat own && cat "$0"' "$O/file"`

func TestNamespacesForbidden(t *testing.T) {
	rig.Need(t, "unshare", "awk")
	hosts.Each(t, []hosts.Host{{Docker: true}}, func(h hosts.Host, b *rig.Box) {
		b.Write(b.Outside+"/file", "secret")
		h.Sh(b, "unshare --user true").Want(1, "", "Operation not permitted")
		h.Sh(b, "gosandbox run -- "+readOutside).Want(1, "in\n", "Permission denied")
		h.Sh(b, `set -o pipefail; gosandbox probe | awk '/^(pidfd-getfd|mount-namespace)/ { print $2 }'`).Want(0, "no\nno\n")
		h.Sh(b, "gosandbox run --deny own -- echo ran").Want(125, "", "namespace", "hint:")
	})
}

func TestForeignListener(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Outside+"/file", "secret")
		r := b.Sh("trial listening gosandbox run -- echo ran").Want(125, "", "listener")
		advice := regexp.MustCompile(`gosandbox run( --[a-z-]+( [a-z,-]*[a-z])?)+`).FindString(r.Stderr)
		if advice == "" {
			b.Fatalf("no command line in %q", r.Stderr)
		}
		b.Sh("trial listening "+advice+" -- "+readOutside).Want(1, "in\n", "Permission denied")
		if r := b.Sh("trial listening gosandbox probe"); r.Status != 125 || !strings.Contains(r.Stdout, advice) {
			b.Errorf("probe: status %d, and no %q in\n%s", r.Status, advice, r.Stdout)
		}
	})
}

func TestMemoryWithNoCgroup(t *testing.T) {
	rig.Need(t, "python3")
	rig.Each(t, func(b *rig.Box) {
		if !regexp.MustCompile(`limits +held +watch: `).MatchString(b.Gosandbox("probe").Stdout) {
			b.Skip("this user has a cgroup")
		}
		const touch = `gosandbox run --status-fd 3 3>status --memory 48M -- python3 -Sc 'import sys, time; held = b"x" * (int(sys.argv[1]) << 20); time.sleep(int(sys.argv[2]))' `
		b.Sh(touch+"4 0").Want(0, "", "")
		b.Sh(touch+"64 99").Want(137, "", "memory")
		if status := b.Read("status"); !strings.Contains(status, `"watch"`) {
			b.Errorf("the status does not say how: %s", status)
		}
	})
}

// async has a socket signal its maker, and then names other owners. It sends them nothing.
const async = `
import errno, fcntl, os, signal, socket, struct
def attempt(call, *args):
    try: call(ours, *args)
    except OSError as e: return errno.errorcode[e.errno]
    return "ok"
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
ours, theirs = socket.socketpair()
print(attempt(fcntl.fcntl, fcntl.F_SETOWN, os.getpid()), attempt(fcntl.fcntl, fcntl.F_SETFL, os.O_ASYNC), end=" ")
theirs.send(b"x")
print(signal.SIGIO in signal.sigpending(), end=" ")
ours, theirs = socket.socketpair()
group, F_SETOWN_EX, FIOSETOWN, SIOCSPGRP = os.getpgrp(), 15, 0x8901, 0x8902
print(*{attempt(fcntl.fcntl, fcntl.F_SETOWN, -group), attempt(fcntl.fcntl, F_SETOWN_EX, struct.pack("ii", 2, group)),
    attempt(fcntl.ioctl, FIOSETOWN, struct.pack("i", -group)), attempt(fcntl.ioctl, SIOCSPGRP, struct.pack("i", -group)),
    attempt(fcntl.fcntl, fcntl.F_SETSIG, signal.SIGURG)})`

func TestDescriptorsCannotSignalASharedGroup(t *testing.T) {
	rig.Need(t, "python3")
	hosts.Each(t, []hosts.Host{{ABI: 6}, {ABI: 10}}, func(h hosts.Host, b *rig.Box) {
		b.Write("async.py", async)
		for launcher, want := range map[string]string{
			"":                 "ok ok True ok\n",
			"gosandbox run --": "ok ok True ok\n",
			"gosandbox run -e GOSANDBOX_TEST_ABI -- gosandbox run --": "ok ok True ok\n",
			"gosandbox call-hold -- gosandbox call-join --":           "ok ok True EPERM\n",
			"gosandbox run --waive processes --":                      "ok ok True ok\n",
			"gosandbox run --exec --":                                 "EPERM EPERM False EPERM\n",
			"gosandbox run --exec --waive processes --":               "ok ok True ok\n",
		} {
			h.Sh(b, launcher+" python3 async.py").Want(0, want)
		}
	})
}
