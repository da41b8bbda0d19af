package calls

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gosandbox/test/rig"
)

// end is one way for a call to end.
type end struct {
	flags  string         // in which TIME is enough for the members to start
	signal syscall.Signal // for the holder
	member string         // joined, to run into a limit
	status int
	stderr string
}

func ends() map[string]end {
	all := map[string]end{
		"stdin closes": {},
		"timeout":      {flags: "--timeout TIME", status: 124, stderr: "--timeout"},
		"output":       {flags: "--max-output 10", member: "echo 12345678901", status: 137, stderr: "--max-output"},
		"pids":         {flags: "--pids 20", member: "sh -c 'for i in $(seq 30); do sleep 60 & done; wait'", status: 137, stderr: "--pids"},
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGKILL} {
		all[sig.String()] = end{signal: sig, status: 128 + int(sig)}
	}
	return all
}

// populate opens a call, and has two members start families, one of which leaves
// its own behind. It returns no members if the call ended too soon for that.
func populate(b box, flags string) (holder, joiner *rig.Job, members []int) {
	b.Sh("rm -f *.pids").Want(0, "")
	holder = b.background("exec gosandbox call-hold " + flags)
	handle, _ := holder.Stdout.ReadString('\n')
	b.setenv("GOSANDBOX_CALL", strings.TrimSpace(handle))
	left := b.Sh("gosandbox call-join -- ./family left leave >/dev/null 2>&1")
	joiner = b.background("exec gosandbox call-join -- ./family staying")
	b.Eventually("the family has started, or cannot", func() bool { return b.Exists("staying.pids") || !rig.Running(joiner.Process.Pid) })
	if left.Status != 0 || !b.Exists("staying.pids") {
		b.Logf("the first join ended with %d, and the second with %d", left.Status, joiner.Wait().Status)
		return holder, nil, nil
	}
	members = append(b.pids("left")[1:], b.pids("staying")...)
	if slices.ContainsFunc(members, func(pid int) bool { return !rig.Running(pid) }) {
		b.Logf("one of %v is gone", members)
		return holder, nil, nil
	}
	return holder, joiner, members
}

// endCall checks that ending a call takes all of its members.
func endCall(b box, e end, driver string) {
	var holder, joiner *rig.Job
	var members []int
	b.Outrun(func(timeout time.Duration) bool {
		holder, joiner, members = populate(b, strings.Replace(e.flags, "TIME", timeout.String(), 1)+driver)
		if members == nil { // for which only the timeout is an excuse
			holder.Wait().Want(124, "", "--timeout")
		}
		return members != nil
	})
	switch {
	case e.signal != 0:
		holder.Signal(e.signal)
	case e.member != "":
		if r := b.Sh("gosandbox call-join -- " + e.member); r.Status != e.status || !strings.Contains(r.Stderr, e.stderr) {
			b.Errorf("the member that passed the limit: %+v", r)
		}
	case e.flags == "":
		b.Must(holder.Stdin.Close())
	}
	holder.Wait().Want(e.status, "", e.stderr)
	if e.signal == syscall.SIGKILL {
		b.awaitDeath(members)
	} else {
		b.wantReaped(members)
		if left, _ := os.ReadDir(b.Tmp); len(left) > 0 {
			b.Errorf("the private directories were left: %v", left)
		}
	}
	if e.status != 124 {
		e.status = 137
	}
	joiner.Wait().Want(e.status, "", e.stderr)
	b.Sh("gosandbox call-join -- touch late").Want(125, "", "has ended")
	if b.Exists("late") {
		b.Error("a join after the end ran its command")
	}
}

func TestEndWithoutDriver(t *testing.T) {
	cases(t, ends(), func(b box, e end) { endCall(b, e, "") })
}

func TestEndWithDriver(t *testing.T) {
	cases(t, ends(), func(b box, e end) {
		// The driver's children ignore what a terminal would send to all of a job.
		b.Write("driver", "#!/bin/sh\n(trap '' HUP; ./family own leave >/dev/null 2>&1)\necho $GOSANDBOX_CALL\nexec cat 2>&-")
		endCall(b, e, " -- ./driver")
		b.wantRunning(b.pids("own")[1:])
	})
}

func TestDriver(t *testing.T) {
	each(t, func(b box) {
		b.Write(b.Outside+"/f", "free\n")
		b.Sh(`GOSANDBOX_SPEC='ro=["."]' gosandbox call-hold -- sh -c 'cat $O/f; echo "[$GOSANDBOX_SPEC]"; exit 9'`).Want(9, "free\n[]\n")
		b.Sh("gosandbox call-hold -- ./absent").Want(127, "", "absent")
	})
}

func TestKilledJoinerTakesOnlyItsMember(t *testing.T) {
	table := map[string]string{"shared group": "", "own group": "--timeout 1m"}
	cases(t, table, func(b box, flags string) {
		holder := b.hold("")
		other := b.background("exec gosandbox call-join -- ./family other")
		joiner := b.background("exec gosandbox call-join " + flags + " -- ./family own")
		own, others := b.pids("own"), b.pids("other")
		joiner.Signal(syscall.SIGKILL)
		b.awaitDeath(own)
		b.wantRunning(others)
		holder.HangUp().Want(0, "")
		b.wantReaped(append(own, others...))
		other.Wait().Want(137, "")
	})
}

func TestDieWithParent(t *testing.T) {
	each(t, func(b box) {
		b.hold("")
		parent := b.background(`gosandbox call-join --die-with-parent -- ./family tied &
			gosandbox call-join -- ./family free 2>&- & read`)
		tied, free := b.pids("tied"), b.pids("free")
		parent.Signal(syscall.SIGKILL)
		b.awaitDeath(tied)
		b.wantRunning(free)
	})
}

func TestNoCallRunsNothing(t *testing.T) {
	each(t, func(b box) {
		b.Sh("gosandbox call-join -- touch ran").Want(125, "", "no call to join", "call-hold")
		b.Sh("gosandbox call-join --call nonsense -- touch ran").Want(125, "", "not the handle")
		b.hold("")
		b.Sh("gosandbox call-join -- touch control").Want(0, "")
		if os.Geteuid() == 0 {
			stranger := *b.Box
			stranger.UID = 65534 - b.UID
			b.Must(os.Chmod(b.Dir, 0o777))
			stranger.Sh("gosandbox call-join -- touch ran").Want(125, "", "another user's")
		}
		if b.Exists("ran") || !b.Exists("control") {
			b.Errorf("ran: %v, control: %v", b.Exists("ran"), b.Exists("control"))
		}
	})
}

func TestImpostorGetsNothing(t *testing.T) {
	rig.Need(t, "python3")
	table := map[string]string{"outside": "", "in a run": "gosandbox run --"}
	cases(t, table, func(b box, around string) {
		b.Write("squat.py", `import socket, sys
s = socket.socket(socket.AF_UNIX)
s.bind("\0" + sys.argv[1]); s.listen(); open("up", "w")
print("got", len(s.accept()[0].recv(1)))`)
		b.Write("script", `handle=$(gosandbox call-hold </dev/null)
			gosandbox run -- python3 squat.py ${handle%-*-*} >got &
			until [ -e up ]; do sleep 0.01; done
			gosandbox call-join --call $handle -- true; echo $?; wait; cat got`)
		b.Sh(around+" bash script").Want(0, "125\ngot 0\n", "has ended")
	})
}

func TestJoinsRaceTheEnd(t *testing.T) {
	cases(t, map[string]syscall.Signal{"TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}, func(b box, sig syscall.Signal) {
		holder := b.hold("")
		// Our reading of stdout ends only when no member is left to hold it.
		joins := b.Start(b.Command("bash", "-c", `for i in $(seq 24); do
			{ gosandbox call-join -- sh -c ': >up; exec sleep 60'; echo $?; } & done; wait`))
		b.Eventually("one has joined", func() bool { return b.Exists("up") })
		holder.Signal(sig)
		statuses := strings.Fields(joins().Stdout)
		if len(statuses) != 24 || slices.ContainsFunc(statuses, func(s string) bool { return s != "125" && s != "137" }) {
			b.Errorf("statuses: %v", statuses)
		}
	})
}

func TestNewGroupsRaceTheEnd(t *testing.T) {
	each(t, func(b box) {
		b.Sh(`for i in $(seq 30); do
			gosandbox run -- sh -c 'for i in 1 2 3 4; do setsid sleep 60 & done; /bin/true' || exit; done`).Want(0, "", "")
	})
}

func TestConcurrentJoins(t *testing.T) {
	if testing.Short() {
		t.Skip("starts 400 processes")
	}
	alone(t, func(b box) {
		const n = 200
		holder := b.hold("")
		// All are members at once: none ends before the last has started.
		joins := b.background(fmt.Sprintf(`for i in $(seq %d); do
			gosandbox call-join -- sh -c 'echo $0; read x; exit $0' $i <&0 & pids[i]=$!; done
			for i in ${!pids[*]}; do wait ${pids[i]}; [ $? = $i ] || exit 1; done`, n))
		seen := map[string]bool{}
		for range n {
			seen[joins.Line()] = true
		}
		if joins.HangUp().Want(0, ""); len(seen) != n {
			b.Errorf("%d distinct members", len(seen))
		}
		holder.HangUp().Want(0, "")
	})
}
