package programs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

var newAndOld = []hosts.Host{{}, {Docker: true, ABI: 2}}

func TestPipelinesUnderEveryFeature(t *testing.T) {
	rig.Need(t, "dash")
	rig.Each(t, func(b *rig.Box) {
		b.Sh(`gosandbox run --allow name.test --allow udp://name.test --memory 1G --pids 500 --cpu-time 10m --timeout 10m \
			--max-output 1M --max-file-size 1M --die-with-parent --status-fd 3 3>status -- \
			dash -c 'i=0; while [ $((i += 1)) -le 300 ]; do echo line | { read l; echo $l; } | cat; done'`).Want(0, strings.Repeat("line\n", 300))
	})
}

func TestStandardOutputByName(t *testing.T) {
	rig.Need(t, "script")
	rig.Each(t, func(b *rig.Box) {
		const run = `gosandbox run -- bash -c 'echo a >/dev/stdout; cat <(echo b)'`
		b.Sh(run+" | cat").Want(0, "a\nb\n")
		b.Sh(run+` >>"$O/log"; cat "$O/log"`).Want(0, "a\nb\n")
		b.Sh(`script -qec "`+run+`" /dev/null`).Want(0, "a\r\nb\r\n")
	})
}

func TestArgumentsAndOwners(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Gosandbox("run", "--", "printf", "[%s]", "x!y", "", "p q", "$HOME").Want(0, "[x!y][][p q][$HOME]")
		b.Gosandbox("run", "bash", "-c", "true").Want(0, "")
		b.Gosandbox("run", "--", "stat", "-c", "%u", "/etc/passwd").Want(0, "0\n")
	})
}

// An ordinary user's namespace can map no id but that user's.
func TestOwnersWithACarveOut(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		b.Write(".env", "")
		b.Gosandbox("run", "--deny", ".env", "--", "stat", "-c", "%u", "/etc/passwd").Want(0, map[bool]string{true: "0\n", false: "65534\n"}[b.UID == 0])
	})
}

func TestUnixSockets(t *testing.T) {
	rig.Need(t, "python3")
	hosts.Each(t, newAndOld, func(h hosts.Host, b *rig.Box) {
		install(b, "sockets")
		b.ServeUnix(b.Outside + "/named")
		b.ServeUnix(b.Outside + "/other")
		const dial = `python3 -S sockets.py "$O/named" "$O/other" own`
		h.Sh(b, dial+"; rm own").Want(0, "ok\nok\nok\n")
		h.Sh(b, `gosandbox run --unix "$O/named" -- `+dial).Want(0, "ok\nEACCES\nok\n")
	})
}

func TestHostScratchStaysClosed(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		master, slave, err := pty.Open()
		b.Must(err)
		b.Cleanup(func() { _, _ = master.Close(), slave.Close() })
		b.Must(os.Chmod(slave.Name(), 0o666))
		paths := []string{slave.Name()}
		for _, dir := range []string{"/tmp", "/dev/shm"} {
			f, err := os.CreateTemp(dir, "fixture")
			b.Must(err)
			b.Cleanup(func() { _, _ = f.Close(), os.Remove(f.Name()) })
			b.Must(f.Chown(b.UID, -1))
			paths = append(paths, f.Name())
		}
		const try = `sh -c 'for path; do true <"$path" && echo read; true <>"$path" && echo both; true >>"$path" && echo wrote; done' sh `
		b.Sh(try+strings.Join(paths, " ")).Want(0, strings.Repeat("read\nboth\nwrote\n", 3))
		if r := b.Sh("gosandbox run -- "+try+strings.Join(paths, " ")).Want(2, ""); strings.Count(r.Stderr, ": Permission denied\n") != 9 {
			b.Errorf("want nine denials, got %q", r.Stderr)
		}
		b.Sh("gosandbox run -- ls /tmp /dev/shm /dev/pts 2>&1 | grep -c 'Permission denied'").Want(0, "3\n")
	})
}

// What a command leaves in its shared memory is its own, and ends with it.
func TestSharedMemoryIsPrivate(t *testing.T) {
	rig.Need(t, "python3")
	rig.Each(t, func(b *rig.Box) {
		name := filepath.Base(filepath.Dir(b.Dir))
		open := `gosandbox run -- python3 -Sc 'import os, _posixshmem as s; s.shm_open("/` + name + `", os.O_RDWR | os.O_CREAT | os.O_EXCL)'`
		b.Sh(open+" && "+open+" && test ! -e /dev/shm/"+name).Want(0, "")
	})
}
