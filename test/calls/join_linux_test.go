package calls

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gosandbox/test/rig"
)

// callers is the ways to be where call-join has a call. Each takes flags, and a command.
func callers() map[string]string {
	return map[string]string{
		"held":          "gosandbox call-hold",
		"run":           "gosandbox run",
		"held in a run": "gosandbox run --rw $O --allow tcp://127.0.0.1:* --allow udp://127.0.0.1:* -e O -e P -e Q -- gosandbox call-hold",
	}
}

// within runs a script as the driver, or the first command, of a call.
func (b box) within(caller, flags, script string) rig.Result {
	b.Helper()
	b.Write("script", script)
	return b.Sh(caller + " -e O -e P -e Q " + flags + " -- bash script")
}

func TestPassThrough(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.Mkdir("sub")
		b.within(caller, "", `j="gosandbox call-join"
			echo in | $j sh -c 'cat; echo err >&2; exit 42'; echo $?
			$j sh -c 'kill -TERM $$'; echo $?
			$j ./absent; echo $?
			$j printf '[%s]' $'\xff\xfe' '' 'p q' --ro; echo
			V=$'\xff' $j -e V sh -c 'echo $V'
			HIDDEN=1 $j sh -c 'echo "[$HIDDEN$GOSANDBOX_CALL]"'
			$j --pass-fd 5:3 sh -c 'cat <&3; test -e /proc/self/fd/6 || echo closed' 5< <(echo five) 6</dev/null
			$j --pass-fd 9 true; echo $?
			(cd sub; umask 027; ulimit -Sn 77; $j sh -c 'basename $PWD; umask; ulimit -n')
			$j sh -c 'echo shared >$TMPDIR/f'; $j sh -c 'cat $TMPDIR/f'`,
		).Want(0, "in\n42\n143\n127\n[\xff\xfe][][p q][--ro]\n\xff\n[]\nfive\nclosed\n125\nsub\n0027\n77\nshared\n", "err\n", "descriptor 9")
	})
}

func TestWhatTheHolderAdds(t *testing.T) {
	each(t, func(b box) {
		b.hold("--pass-fd 5:4 --max-file-size 1M -e GIVEN=holder 5>log")
		b.Sh(`j="gosandbox call-join"
			GIVEN=joiner $j sh -c 'echo $GIVEN >&4'; $j --pass-fd 1:4 sh -c 'echo own >&4'; cat log
			$j bash -c 'ulimit -f'; ulimit -f 2; $j bash -c 'ulimit -f'`).Want(0, "own\nholder\n1024\n2\n")
	})
}

func TestMembersSocketsAreItsOwn(t *testing.T) {
	rig.Need(t, "python3")
	each(t, func(b box) {
		b.hold("")
		b.Write("serve.py", `import os, socket
tcp, unix = socket.create_server(("127.0.0.1", 0)), socket.socket(socket.AF_UNIX)
unix.bind("s"); unix.listen()
attempt = "./try unix=s tcp=%d" % tcp.getsockname()[1]
os.system("%s; echo %s; cat" % (attempt, attempt))`)
		server := b.background("exec gosandbox call-join -- python3 serve.py")
		server.WantLine("ok ok")
		b.Sh("gosandbox call-join -- "+server.Line()).Want(0, "EACCES EACCES\n")
	})
}

func TestStatusFD(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		r := b.within(caller, "", `gosandbox call-join --status-fd 3 -- sh -c 'echo $$ >pid; exit 3' 3>&1`)
		var start, exit struct {
			Event     string
			Pid, Code int
		}
		lines := json.NewDecoder(strings.NewReader(r.Stdout))
		b.Must(lines.Decode(&start))
		b.Must(lines.Decode(&exit))
		if r.Status != 3 || start.Event != "start" || fmt.Sprintln(start.Pid) != b.Read("pid") || exit.Event != "exit" || exit.Code != 3 || lines.More() {
			b.Errorf("%+v", r)
		}
	})
}

func TestSignalsArriveOnce(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		// The joiner leads a group here or shares the driver's; either way it is signalled alone.
		b.Write("script", `gosandbox call-join -- ./try signals >other & other=$!
			gosandbox call-join -- ./try signals & own=$!
			echo $own $other >new; mv new joiners.pids; wait $own; echo $?; wait $other`)
		call := b.background("exec " + caller + " -- bash script")
		joiners := b.pids("joiners")
		call.WantLine("ready")
		b.Eventually("both are ready", func() bool { return b.Exists("other") && b.Read("other") != "" })
		for _, sig := range []syscall.Signal{unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGTERM} {
			b.Must(unix.Kill(joiners[0], sig))
			call.WantLine(unix.SignalName(sig))
		}
		call.WantLine("7")
		b.Must(unix.Kill(joiners[1], unix.SIGTERM))
		if call.Wait().Want(7, ""); b.Read("other") != "ready\nSIGTERM\n" {
			b.Errorf("the other member got %q", b.Read("other"))
		}
	})
}

func TestReaderSeesTheMemberCloseStdout(t *testing.T) {
	each(t, func(b box) {
		b.hold("")
		joiner := b.background("exec gosandbox call-join -- sh -c 'echo a; exec >&-; read x; exit 4'")
		if out, _ := io.ReadAll(joiner.Stdout); string(out) != "a\n" {
			b.Errorf("stdout %q", out)
		}
		joiner.HangUp().Want(4, "")
	})
}

func TestMembersAreApart(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.within(caller, "", `j="gosandbox call-join"
			$j sh -c 'echo $$ >pid; exec ./try signals' >heard & joiner=$!
			until [ -s heard ]; do sleep 0.01; done
			for pid in $(cat pid) $joiner $$ $PPID; do $j ./try signal=$pid renice=$pid; done
			$j sh -c 'sleep 60 & ./try signal=$! renice=$! setsid setpgid=0 setpgid='$$'; kill $!'
			$j sh -c 'group=$(cut -d" " -f5 /proc/$$/stat); [ $group -gt 1 ] && kill -s KILL -- -$group'; echo $?
			kill -TERM $joiner; wait $joiner; echo $?; cat heard`,
		).Want(0, strings.Repeat("EPERM EPERM\n", 4)+"ok ok EPERM EPERM EPERM\n137\n7\nready\nSIGTERM\n", "")
	})
}

func TestMembersShareOneGroup(t *testing.T) {
	each(t, func(b box) {
		b.hold("")
		b.Sh(`group() { "$@" cut -d' ' -f5 /proc/self/stat; }
			a=$(group gosandbox call-join); b=$(group gosandbox call-join)
			[ $a = $b ] && [ $a != $(group) ] && echo shared`).Want(0, "shared\n")
	})
}

func TestNarrow(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.setenv("P", b.ServeTCP())
		b.setenv("Q", b.ServeTCP())
		b.Write("p.toml", `rw = ["$O"]
			allow = ["127.0.0.1:$P,$Q"]
			env = ["TOKEN=hunter2"]
			[narrow]
			ro = ["."]
			block = ["127.0.0.1:$Q"]
			unset-env = ["TOKEN"]`)
		b.Sh(`sed -i "s/\$P/$P/; s/\$Q/$Q/" p.toml`).Want(0, "")
		b.within(caller, "-p ./p.toml", `j="gosandbox call-join"
			all="write=f chmod=f read=f write=$O/f tcp=$P tcp=$Q"
			./try $all
			$j ./try $all
			$j --ro $O --block '*' ./try $all
			$j $j ./try $all
			$j sh -c "env; $j --dry-run; $j env" | grep -c hunter2`,
		).Want(1, "ok ok ok ok ok ok\nEACCES EACCES ok ok ok EACCES\nEACCES EACCES ok EACCES EACCES EACCES\nEACCES EACCES ok ok ok EACCES\n0\n")
	})
}

func TestMembersGetNoUDP(t *testing.T) {
	each(t, func(b box) {
		b.setenv("P", b.ServeTCP())
		b.Sh(`gosandbox run --allow udp://127.0.0.1:$P -- ./try udp=$P
			gosandbox call-hold --allow udp://127.0.0.1:$P -- gosandbox call-join -- ./try udp=$P`).Want(0, "ok\nEACCES\n")
	})
}

func TestAskingForMoreIsAnError(t *testing.T) {
	cases(t, callers(), func(b box, caller string) {
		b.Mkdir(b.Outside + "/d")
		more := []string{"--rw $O/d", "--ro $O", "--allow 127.0.0.1:1", "--share-net", "--listen 1234", "--unix @x", "--waive metadata", "--permit perf", "--timeout 2m"}
		script := "gosandbox call-join --ro $O/d --timeout 30s -- echo less\n"
		for _, flag := range more {
			script += "gosandbox call-join " + flag + " -- echo ran 2>why; echo $? $(grep -c 'more than the call has' why)\n"
		}
		b.within(caller, "--ro $O/d --timeout 1m", script).Want(0, "less\n"+strings.Repeat("125 1\n", len(more)))
	})
}

func TestCarveOuts(t *testing.T) {
	table := callers()
	table["held in a run"] = "gosandbox run --deny secret --ro kept -- gosandbox call-hold"
	cases(t, table, func(b box, caller string) {
		b.NeedNamespaces()
		b.Write("secret", "s")
		b.Write("kept/f", "k")
		b.within(caller, "--deny secret --ro kept", `gosandbox call-join -- ./try read=secret read=kept/f write=kept/f write=new chmod=new`).
			Want(0, "EACCES ok EROFS ok ok\n")
	})
}

func TestAnOuterCarveOutServesOnlyIfItIsAsTight(t *testing.T) {
	each(t, func(b box) {
		b.NeedNamespaces()
		b.Write("kept/hole/f", "k")
		const inner = " -- gosandbox run --ro kept -- ./try read=kept/hole/f write=kept/hole/f"
		b.Sh("gosandbox run --ro kept"+inner).Want(0, "ok EROFS\n")
		b.Sh("gosandbox run --ro ."+inner).Want(0, "ok EACCES\n")
		b.Sh("gosandbox run --ro kept --rw kept/hole"+inner).Want(125, "", "nothing can be mounted")
		b.Sh("gosandbox run --ro kept --waive carve-outs"+inner).Want(125, "", "nothing can be mounted")
		b.Sh("gosandbox run --tmpfs kept --ro kept/hole -- gosandbox call-join --deny kept/hole -- true").Want(125, "", "nothing can be mounted")
	})
}

func TestTmpfs(t *testing.T) {
	each(t, func(b box) {
		b.NeedNamespaces()
		b.Write("cache/host", "h")
		const join = " --tmpfs cache -- gosandbox call-join -- ./try read=cache/host write=cache/f chmod=cache/f"
		b.Sh("gosandbox call-hold"+join+"; gosandbox run"+join+"; ls cache").Want(0, "ENOENT ok ok\nENOENT ok ok\nhost\n")
		b.Sh("gosandbox call-hold -- gosandbox call-join --deny cache/host -- ./try read=cache/host write=f").Want(0, "EACCES ok\n")
		b.Sh("gosandbox run -- gosandbox call-join --deny cache -- true").Want(125, "", "nothing can be mounted")
	})
}

func TestConfinedJoinerGainsNothing(t *testing.T) {
	each(t, func(b box) {
		b.hold("--rw $O")
		const join = " -- gosandbox call-join --call $GOSANDBOX_CALL -- touch $O/"
		b.Sh("env"+join+"control").Want(0, "")
		b.Sh("gosandbox run"+join+"f").Want(125, "", "cannot join")
		for _, flags := range []string{"--unix @${GOSANDBOX_CALL%-*-*}", "--waive sockets", "--exec --waive sockets --waive network"} {
			b.Sh("gosandbox run "+flags+join+"f").Want(125, "", "not in the same sandbox")
		}
		// Nor does one sandbox gain another's grants.
		other := b.background("exec gosandbox run --rw $O -- gosandbox call-hold")
		b.setenv("GOSANDBOX_CALL", other.Line())
		b.Sh("gosandbox run --waive sockets"+join+"f").Want(125, "", "not in the same sandbox")
		if b.Exists(b.Outside + "/f") {
			b.Error("a confined joiner wrote outside its sandbox")
		}
	})
}
