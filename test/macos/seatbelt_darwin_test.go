package macos

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

// These need the real Seatbelt.

const refused = "Operation not permitted"

func TestConformance(t *testing.T) {
	b := newBox(t)
	var report struct {
		Guarantees []struct {
			Name, State string
			Faults      []string
		}
	}
	r := b.Gosandbox("probe", "--self-test", "--json")
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil || len(report.Guarantees) == 0 {
		t.Fatalf("%v: %+v", err, r)
	}
	for _, g := range report.Guarantees {
		if g.State != "held" {
			t.Errorf("%s is %s: %s", g.Name, g.State, strings.Join(g.Faults, "\n"))
		}
	}
}

func TestToolsStartUnderTheBase(t *testing.T) {
	b := newBox(t)
	rig.Need(t, "git", "python3", "cc")
	b.Write("a.c", "int main(void) { return 0; }\n")
	for _, script := range []string{"id -un", "git init -q .", "cc a.c && ./a.out", "python3 -c 'import multiprocessing as m, pty; m.Lock(); pty.openpty()'"} {
		if r := b.Gosandbox("run", "sh", "-c", script); r.Status != 0 {
			t.Errorf("%s: %s", script, r.Stderr)
		}
	}
}

func TestCarveOutHoldsUnderEverySpelling(t *testing.T) {
	b := newBox(t)
	secret := b.Write("keys/secret", "x")
	b.Write("keys/public", "x")
	b.Must(os.Symlink("keys/secret", b.Path("link")))
	denying := func(path, script string) rig.Result {
		return b.Gosandbox("run", "--deny", path, "sh", "-c", script)
	}
	denying(secret, "cat keys/public").Want(0, "x")
	spellings := []string{secret, strings.TrimPrefix(secret, "/private"), "/System/Volumes/Data" + secret, "link"}
	if _, err := os.Stat(b.Path("KEYS/SECRET")); err == nil {
		spellings = append(spellings, "KEYS/SECRET")
	}
	for _, spelling := range spellings {
		b.Sh("cat "+spelling).Want(0, "x")
		denying(secret, "cat "+spelling).Want(1, "", refused)
		denying(spelling, "cat "+secret).Want(1, "", refused)
	}
	for _, script := range []string{"mv keys other", "mv keys/secret other", "ln keys/secret other", "cp -c keys/secret other"} {
		denying(secret, script).Want(1, "", refused)
	}
}

func TestOthersEnvironmentsAreHidden(t *testing.T) {
	b := newBox(t)
	rig.Need(t, "python3")
	other := b.Command("gosandbox", "egress-broker", "--socket", b.Outside+"/socket")
	b.Start(other)
	script := fmt.Sprintf(`import ctypes as c
size, text = c.c_size_t(1 << 20), c.create_string_buffer(1 << 20)
c.CDLL(None).sysctl((c.c_int * 3)(1, 49, %d), 3, text, c.byref(size), None, 0) # KERN_PROCARGS2
print(b"TERM=xterm" in text.raw)`, other.Process.Pid)
	if r := b.Start(b.Command("python3", "-c", script))(); r.Stdout != "True\n" {
		t.Fatalf("unconfined: %+v", r)
	}
	if r := b.Gosandbox("run", "python3", "-c", script); r.Stdout != "False\n" {
		t.Errorf("confined: %+v", r)
	}
}

func TestOnlyTheProxyIsReached(t *testing.T) {
	b := newBox(t)
	allowed := origin(b)
	b.Gosandbox("run", "--share-net", "curl", "-fsS", allowed).Want(0, "served")
	b.Gosandbox("run", "--allow", allowed, "curl", "--noproxy", "*", "-fsS", allowed).Want(7, "", "connect")
}

func TestListen(t *testing.T) {
	b := newBox(t)
	rig.Need(t, "python3")
	free, err := net.Listen("tcp4", "127.0.0.1:0")
	b.Must(err)
	port := free.Addr().(*net.TCPAddr).Port
	b.Must(free.Close())
	script := fmt.Sprintf("import socket as s; at = ('127.0.0.1', %d); l = s.create_server(at); s.create_connection(at)", port)
	b.Gosandbox("run", "python3", "-c", script).Want(1, "", refused)
	if r := b.Gosandbox("run", "--listen", fmt.Sprint("*:", port), "python3", "-c", script); r.Status != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestNestingIsExplained(t *testing.T) {
	b := newBox(t)
	b.Gosandbox("run", "gosandbox", "run", "true").Want(125, "", "in a Seatbelt sandbox already")
}
