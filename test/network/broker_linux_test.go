package network

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/internal/egress"
	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
	"gosandbox/test/rig"
)

type broker struct {
	box
	process *os.Process
	wait    func() rig.Result
	socket  string
	flag    string // that has a run use it
}

func (b box) broker(flags string) broker {
	b.Helper()
	socket := b.Outside + "/broker"
	cmd := b.gosandbox(append([]string{"egress-broker", "--socket", socket, "--log", b.Outside + "/log"}, strings.Fields(flags)...)...)
	wait := b.Start(cmd)
	b.Eventually("the broker listens", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return broker{b, cmd.Process, wait, socket, "--broker " + socket}
}

// decisions is the log, as "action verdict name address".
func (k broker) decisions() (all []string) {
	for line := range strings.Lines(k.Read(k.Outside + "/log")) {
		var e struct {
			PID, UID                       int
			Action, Verdict, Name, Address string
		}
		if k.Must(json.Unmarshal([]byte(line), &e)); e.Action != "attach" && (e.PID == 0 || e.UID != k.UID) {
			k.Errorf("the log does not say who asked: %s", line)
		}
		all = append(all, strings.Join(strings.Fields(fmt.Sprintln(e.Action, e.Verdict, e.Name, e.Address)), " "))
	}
	return all
}

const throughBroker = `
good = %q
same(fetch("www.good.test"), good)
fails(EAI_NONAME, getaddrinfo, "brokered.other.test.", 80)
fails(EACCES, dial, %q, 80)
same(len(getaddrinfo("big.good.test", 80, AF_INET, SOCK_STREAM)), 100)
`

func TestBroker(t *testing.T) {
	atExtremes(t, func(b box) {
		k := b.broker(allowGood)
		b.passes(k.flag, throughBroker+ownListeners, goodIP, otherIP)
		log := k.decisions()
		for _, want := range []string{
			"lookup allow www.good.test", "connect allow www.good.test tcp://" + goodIP + ":80",
			"lookup deny brokered.other.test", "connect deny tcp://" + otherIP + ":80",
		} {
			if !slices.Contains(log, want) {
				b.Errorf("the log lacks %q: %q", want, log)
			}
		}
		if wasAsked("brokered") {
			b.Error("a refused name was looked up")
		}

		both := k.flag + " --allow www.good.test --allow " + otherIP
		b.run(both, "netclient", "get", "www.good.test").Want(0, goodIP+"\n")
		b.run(both, "netclient", "get", "six.good.test").Want(1, "", "no such host")
		b.run(both, "netclient", "get", otherIP).Want(1, "", "permission denied")
		b.passes(k.flag, "fails(EACCES, unix_dial, %q)", k.socket)

		b.Must(k.process.Signal(unix.SIGTERM))
		k.wait().Want(0, "")
		if _, err := os.Lstat(k.socket); err == nil {
			b.Error("the socket was left behind")
		}
		b.run(k.flag, "true").Want(125, "", "broker", k.socket)
	})
}

func TestBrokerReloads(t *testing.T) {
	on(t, func(b box) {
		allow := func(ip string) string { return b.Write(b.Outside+"/rules.toml", fmt.Sprintf("allow = [%q]\n", ip)) }
		k := b.broker("-p " + allow(goodIP))
		d := b.Background(b.confined(k.flag, b.python(`
old, new = %q, %q
fails(EACCES, dial, new, 80)
s = dial(old, 80)
pause()
same(get(dial(new, 80)), new)
fails(EACCES, dial, old, 80)
same(get(s), old)
`, goodIP, otherIP)...))
		d.Line()
		allow(otherIP)
		b.Must(k.process.Signal(unix.SIGHUP))
		b.Eventually("the new rules hold", func() bool { return b.run(k.flag, "netclient", "get", otherIP).Status == 0 })
		b.finish(d)
	}, host{})
}

func (b box) yamaBlindsTheBroker() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return len(scope) > 0 && scope[0] != '0' && (b.UID != 0 || b.host.Docker)
}

func TestDeadBrokerFailsClosed(t *testing.T) {
	atExtremes(t, func(b box) {
		for flag, errno := range map[string]string{"": "ENETDOWN", " --exec": "ENOSYS"} {
			if flag != "" && b.yamaBlindsTheBroker() {
				continue
			}
			k := b.broker("--allow " + goodIP)
			d := b.Background(b.confined(k.flag+flag, b.python(`
s, to = socket(), (%q, 80)
pause(get(dial(*to)))
fails(%s, s.connect, to)
`, goodIP, errno)...))
			d.Line()
			b.Must(k.process.Kill())
			k.wait()
			b.finish(d)
		}
	})
}

func TestExecWithBroker(t *testing.T) {
	everywhere(t, func(b box) {
		if b.yamaBlindsTheBroker() {
			b.Skip("Yama lets only an ancestor read a process")
		}
		k := b.broker(allowGood)
		d := b.Background(b.confined(k.flag+" --exec", b.python(throughBroker+ownListeners+`
fails(EACCES, unix_dial, %q)
l = unix_listener("own")
unix_dial("own")
pause(os.getpid())
`, goodIP, otherIP, k.socket)...))
		if pid := d.Line(); pid != fmt.Sprint(d.Process.Pid) {
			b.Errorf("the command is process %s, not %d", pid, d.Process.Pid)
		}
		b.finish(d)
	})
}

func TestBrokerAdoptsOnlyItsOwnUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	k := newBox(t, 0).broker(fmt.Sprint("--allow ", goodIP, " --allow-uid ", rig.Nobody))
	other := newBox(t, rig.Nobody)
	other.run(k.flag, "netclient", "get", goodIP).Want(0, goodIP+"\n")
	other.run(k.flag+" --exec", "netclient", "get", goodIP).Want(125, "", "did not take the run", "not permitted")
	k.run(k.flag+" --exec", "netclient", "get", goodIP).Want(0, goodIP+"\n")
}

// TestExecWithBroker is the control: a true listener is kept and served.
func TestBrokerDropsWhatIsNoListener(t *testing.T) {
	t.Parallel()
	b := newBox(t, os.Geteuid())
	k := b.broker("--allow " + goodIP)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	b.Must(err)
	defer func() { _ = unix.Close(pair[0]) }()
	_, err = unix.Write(pair[0], []byte("always ready"))
	b.Must(err)
	send, err := egress.HandOver(spec.Network{Broker: k.socket})
	b.Must(err)
	b.Must(errors.Join(send(pair[1], wire.Encode(&spec.Spec{})), unix.Close(pair[1])))
	b.Eventually("the broker has closed it", func() bool {
		return unix.Send(pair[0], nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) == unix.EPIPE
	})
	b.run(k.flag, "netclient", "get", goodIP).Want(0, goodIP+"\n")
}

func TestBrokerInAnotherNetwork(t *testing.T) {
	atExtremes(t, func(b box) {
		p, q := freePort(), freePort()
		b.serve("udp", goodIP+":"+p)
		k := b.broker(allowGood + " --allow 127.0.0.1:80,81 --allow udp://" + goodIP + ":" + p)
		cmd := b.confined(k.flag+" --listen "+q, b.python(throughBroker+ownListeners+`
for source in None, ("0.0.0.0", 0):
    same(get(create_connection(("127.0.0.1", 80), source_address=source)), "127.0.0.1")
s = udp()
s.sendto(b"k", (good, %s))
same(s.recv(9), b"k")
used = socket()  # in the broker's network, and still showing a port
fails(ECONNREFUSED, used.connect, ("127.0.0.1", 81))
used.listen()
dial(*used.getsockname())
l = create_server(("", %s))
same(l.getsockopt(SOL_SOCKET, SO_REUSEADDR), 1)
pause()
`, goodIP, otherIP, p, q)...)
		done := make(chan struct{})
		go func() { // on a thread that is thrown away, with a namespace that has only loopback
			defer close(done)
			runtime.LockOSThread()
			b.Must(unix.Unshare(unix.CLONE_NEWNET))
			b.Must(raiseLoopback())
			b.unconfined(rig.Program("netclient"), "get", goodIP).Want(1, "", "unreachable")
			d := b.Background(cmd)
			if d.Line(); !reaches("127.0.0.1", q) {
				b.Error("--listen did not land in the run's own network")
			}
			b.finish(d)
		}()
		<-done
	})
}

func TestBrokerServesManyRuns(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("slow")
	}
	b := newBox(t, os.Geteuid())
	k := b.broker(allowGood)
	for _, junk := range []string{"", "\x01", strings.Repeat("\xff", 100)} { // stuck and malformed clients
		conn, err := net.Dial("unix", k.socket)
		b.Must(err)
		defer func() { _ = conn.Close() }()
		_, err = conn.Write([]byte(junk))
		b.Must(err)
	}
	runs := make([]*rig.Job, 200)
	for i := range runs {
		runs[i] = b.Background(b.confined(k.flag+" --ro "+rig.Program("netclient"), "sh", "-c", "echo; read go; exec netclient get www.good.test"))
	}
	for _, d := range runs {
		d.Line()
	}
	for _, d := range runs {
		if d.Resume(); d.Line() != goodIP {
			b.Error("a run did not reach the server")
		}
		b.succeeded(d.Wait())
	}
}
