package egress

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
	"gosandbox/test/rig"
)

// TestMain lets the test binary be a broker or a client in another process.
func TestMain(m *testing.M) {
	switch role, args := os.Getenv("EGRESS_TEST_ROLE"), os.Args[1:]; role {
	case "client":
		g, err := Dial(through(args[0], ""))
		if err != nil {
			fmt.Print(err)
			return
		}
		to := netip.MustParseAddrPort(args[1])
		fmt.Print(visit(Open(), unix.AF_INET, to), ", ", visit(g, unix.AF_INET, to), ", ", visit(g, unix.AF_INET, to))
	case "broker":
		s := new(Server)
		s.SetRules(rules(args[1]))
		check(s.Listen(args[0]))
		go func() { check(s.Serve()) }()
		fmt.Println()
		must(io.Copy(io.Discard, os.Stdin))
	default:
		m.Run()
	}
}

func self(role string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = []string{"EGRESS_TEST_ROLE=" + role}
	return cmd
}

func spawnBroker(t testing.TB, text string) (g Gate, kill func()) {
	path := socketPath(t)
	cmd := self("broker", path, text)
	must(cmd.StdinPipe()) // its end ends the broker
	ready := must(cmd.StdoutPipe())
	check(cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	must(ready.Read(make([]byte, 1)))
	return attach(t, path, ""), kill
}

func TestKilledBrokerFailsClosed(t *testing.T) {
	web := greeter(t)
	g, kill := spawnBroker(t, "localhost "+web.String())
	check(visit(g, unix.AF_INET, web))
	must(g.Lookup(t.Context(), "localhost", IPv4))
	kill()
	_, lookupErr := g.Lookup(t.Context(), "localhost", IPv4)
	if err := visit(g, unix.AF_INET, web); err != unix.ENETDOWN || lookupErr != unix.ENETDOWN {
		t.Errorf("connect: %v; look-up: %v", err, lookupErr)
	}
}

func TestClientInAnotherNetwork(t *testing.T) {
	web := greeter(t)
	cmd := self("client", start(t, new(Server), web.String()), web.String())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
	}
	out, err := cmd.Output()
	if cmd.Process == nil {
		rig.Lacks(t, fmt.Sprint("a user namespace: ", err))
	}
	if want := "network is unreachable, <nil>, <nil>"; err != nil || string(out) != want {
		t.Errorf("directly, then twice through the broker: %s, %v; want %s", out, err, want)
	}
}

func TestBrokerAdmitsListedUsersOnly(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	web := greeter(t)
	path := start(t, &Server{UIDs: []int{65534}}, web.String())
	check(os.Chmod(filepath.Dir(path), 0o755))
	for uid, want := range map[uint32]string{65534: "<nil>, <nil>, <nil>", 65533: "permission denied"} {
		cmd := self("client", path, web.String())
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		if out, err := cmd.Output(); err != nil || !strings.HasSuffix(string(out), want) {
			t.Errorf("uid %d: %s, %v; want %s", uid, out, err, want)
		}
	}
}

func TestBrokerKeepsNoDescriptors(t *testing.T) {
	web := greeter(t)
	g := attach(t, start(t, new(Server), "udp://"+web.String()), "")
	before := len(must(os.ReadDir("/proc/self/fd")))
	for range 500 {
		fd := must(g.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK))
		check(g.Connect(fd, spec.UDP, web))
		closeFD(fd)
		if _, err := g.Lookup(t.Context(), "a.test", IPv4); err != ErrDenied {
			t.Fatal(err)
		}
	}
	// The last few look-ups may still be closing their pipes.
	if after := len(must(os.ReadDir("/proc/self/fd"))); after > before+10 {
		t.Errorf("%d descriptors became %d", before, after)
	}
}

// BenchmarkConnect prices the broker's round trip. A datagram socket can be
// connected again and again, and sends nothing.
func BenchmarkConnect(b *testing.B) {
	const rule = "udp://127.0.0.1:9"
	broker, _ := spawnBroker(b, rule)
	for name, g := range map[string]Gate{"own": New(rules(rule)), "broker": broker} {
		b.Run(name, func(b *testing.B) {
			fd, to := must(g.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK)), netip.MustParseAddrPort("127.0.0.1:9")
			defer closeFD(fd)
			for b.Loop() {
				check(g.Connect(fd, spec.UDP, to))
			}
		})
	}
}
