package calls

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

const depth = 8

// nest is runs inside runs. All have the flags wide, but for one with strict.
func nest(wide string, level int, strict string) (prefix string) {
	for i := range depth {
		flags := wide
		if i == level {
			flags = strict
		}
		prefix += "gosandbox run " + flags + " -- "
	}
	return prefix
}

func levels() map[string]int {
	return map[string]int{"outermost": 0, "middle": 3, "innermost": depth - 1}
}

// fixtures makes two of each thing, and returns the attempts on both.
func (b box) fixtures() string {
	b.setenv("P", b.ServeTCP())
	b.setenv("Q", b.ServeTCP())
	b.ServeUnix(b.Outside + "/p.sock")
	b.ServeUnix(b.Outside + "/q.sock")
	b.Write(b.Outside+"/p/f", "")
	b.Write(b.Outside+"/q/f", "")
	return "./try read=$O/p/f write=$O/p/f truncate=$O/p/f chmod=$O/p/f tcp=$P unix=$O/p.sock " +
		"read=$O/q/f write=$O/q/f truncate=$O/q/f chmod=$O/q/f tcp=$Q unix=$O/q.sock"
}

const (
	onlyP     = "--rw $O/p --allow 127.0.0.1:$P --unix $O/p.sock"
	both      = onlyP + " --rw $O/q --allow 127.0.0.1:$Q --unix $O/q.sock"
	reachesP  = "ok ok ok ok ok ok EACCES EACCES EACCES EACCES EACCES EACCES\n"
	reachesPQ = "ok ok ok ok ok ok ok ok ok ok ok ok\n"
)

func TestExecInsideARunGetsNoneOfItsNetwork(t *testing.T) {
	each(t, func(b box) {
		b.fixtures()
		const outer = "gosandbox run --allow 127.0.0.1:$P -e P -- "
		const connect = ` bash -c ': >/dev/tcp/127.0.0.1/$P'`
		b.Sh(outer+connect).Want(0, "")
		b.Sh(outer+"gosandbox run --exec -e P --"+connect).Want(1, "", "Permission denied")
		b.Sh(outer+"gosandbox run --exec -e P --share-net --waive sockets --"+connect).Want(0, "")
	})
}

func TestIntersection(t *testing.T) {
	cases(t, levels(), func(b box, level int) {
		try := b.fixtures()
		b.Sh(nest(both, level, both)+try).Want(0, reachesPQ)
		b.Sh(nest(both, level, onlyP)+try).Want(0, reachesP)
		// What the others leave open altogether, one level still closes.
		for _, open := range []string{"--share-net", "--waive network"} {
			wide := "--rw $O " + open + " --waive metadata --waive sockets --waive processes"
			b.Sh(nest(wide, level, wide)+try).Want(0, reachesPQ)
			b.Sh(nest(wide, level, onlyP)+try).Want(0, reachesP)
		}
	})
}

func TestNestedProcesses(t *testing.T) {
	cases(t, levels(), func(b box, level int) {
		const wide = "--waive processes"
		b.Write("inner", "sleep 60 & ./try signal=$! renice=$! signal=$1 renice=$1; kill $!")
		b.background("exec gosandbox run -- ./family target") // or the kernel would shield it from root
		inner := fmt.Sprint("sh inner ", b.pids("target")[0])
		b.Sh(nest(wide, level, wide)+inner).Want(0, "ok ok ok ok\n")
		b.Sh(nest(wide, level, "")+inner).Want(0, "ok ok EPERM EPERM\n")
		b.Sh(nest("", level, "")+"sh -c './try setsid; ./try signal=$PPID renice=$PPID'").Want(0, "ok\nEPERM EPERM\n")
		b.Sh(nest("", level, "--lock-group")+"sh -c './try setsid setpgid=0; :'").Want(0, "EPERM EPERM\n")
	})
}

func TestNestedLimits(t *testing.T) {
	cases(t, levels(), func(b box, level int) {
		b.Sh(nest("--max-output 1M", level, "--max-output 3")+"echo 12345").Want(137, "123", "--max-output")
		b.Sh(nest("--timeout 1m", level, "--timeout 200ms")+"sleep 60").Want(124, "", "--timeout")
		b.Sh(nest("--max-file-size 1M", level, "--max-file-size 3")+"sh -c 'echo 12345 >f; cat f'").Want(0, "123", "")
		b.Sh(nest("", level, "--memory 100M")+"dd if=/dev/zero of=/dev/null bs=200M count=1000").Want(137, "", "--memory")
	})
}

func TestNestedTeardown(t *testing.T) {
	cases(t, levels(), func(b box, level int) {
		b.Sh(nest("--waive teardown", level, "")+"setsid -w ./family deep leave >/dev/null 2>&1").Want(0, "")
		b.wantReaped(b.pids("deep"))
	})
}

func TestInnerEndsBeforeOuter(t *testing.T) {
	table := map[string]string{"run": "", "teardown waived": "--waive teardown"}
	cases(t, table, func(b box, flags string) {
		b.Write("script", `./family outer leave >/dev/null 2>&1
			gosandbox run -- setsid -w ./family ended leave; echo ended
			gosandbox run -- setsid -w ./family killed & read; kill -KILL $!
			gosandbox run -- gosandbox run -- setsid -w ./family last 2>&- & read`)
		outer := b.background("exec gosandbox run " + flags + " -- bash script")
		outer.WantLine("ended")
		b.wantReaped(b.pids("ended"))
		killed := b.pids("killed")
		b.wantRunning(killed)
		outer.Resume()
		b.awaitDeath(killed)
		last := b.pids("last")
		b.wantRunning(append(b.pids("outer")[1:], last...))
		outer.Signal(syscall.SIGKILL)
		b.awaitDeath(last)
	})
}

func TestInnerCannotRegainOuterRules(t *testing.T) {
	table := map[string]string{"run": "gosandbox run " + onlyP, "member": "gosandbox call-join --ro $O/q --block 127.0.0.1:$Q"}
	cases(t, table, func(b box, inner string) {
		b.fixtures()
		b.Write("attempt", "./try chmod=$O/p/f tcp=$P chmod=$O/q/f tcp=$Q")
		b.Write("orphan", "while [ -e /proc/$1 ]; do sleep 0.01; done; sh attempt")
		const env = " -e O -e P -e Q "
		b.Write("inner", `sh attempt
			sh -c 'sh orphan $$ &' | cat
			(setsid -w sh attempt || sh attempt) 2>/dev/null
			gosandbox run`+env+both+` -- sh attempt
			gosandbox run`+env+`--rw $O --waive metadata --share-net -- sh attempt
			gosandbox call-join -- sh attempt
			gosandbox call-hold`+env+both+` -- gosandbox call-join -- sh attempt
			./try setpgid=$1`)
		b.within("gosandbox run", both, "sh attempt; "+inner+env+"-- sh inner $$").
			Want(0, "ok ok ok ok\n"+strings.Repeat("ok ok EACCES EACCES\n", 7)+"EPERM\n")
	})
}

func TestInsideAMember(t *testing.T) {
	each(t, func(b box) {
		try := b.fixtures()
		holder := b.hold(both)
		for inside, want := range map[string]string{
			"gosandbox run " + both:  reachesPQ,
			"gosandbox run " + onlyP: reachesP,
			"gosandbox call-join":    reachesPQ,
			"gosandbox call-hold " + onlyP + " -- gosandbox call-join": reachesP,
		} {
			b.Sh("gosandbox call-join -- "+inside+" -- "+try).Want(0, want)
		}
		b.background("exec gosandbox call-join -- gosandbox run -- ./family run")
		b.background("exec gosandbox call-join -- gosandbox call-join -- ./family joined")
		inside := append(b.pids("run"), b.pids("joined")...)
		holder.HangUp().Want(0, "")
		b.wantReaped(inside)
	})
}

func TestHolderInsideARun(t *testing.T) {
	table := map[string]string{"ends": "exit", "is killed": "kill -KILL $PPID"}
	cases(t, table, func(b box, end string) {
		b.Write("driver", `./family own leave >/dev/null 2>&1
			gosandbox call-join -- ./family left leave >/dev/null 2>&1
			gosandbox call-join -- ./family staying & read; `+end)
		outer := b.background("exec gosandbox run -- sh -c 'gosandbox call-hold -- bash driver; echo ended; cat'")
		members := append(b.pids("left")[1:], b.pids("staying")...)
		b.wantRunning(members)
		outer.Resume()
		outer.WantLine("ended")
		b.awaitDeath(members)
		b.wantRunning(b.pids("own")[1:])
		outer.HangUp().Want(0, "", "")
	})
}

func TestRenameBetweenSubdirectories(t *testing.T) {
	each(t, func(b box) {
		b.Write("a/f", "")
		b.Mkdir("b")
		const try = "./try rename=a/f:b/f link=b/f:a/g rename=a/g:b/g rename=b/f:a/f rename=b/g:$O/g; rm b/g"
		b.Sh(nest("", 0, "")+try).Want(0, "ok ok ok ok EACCES\n")
		b.Sh("gosandbox call-hold -- gosandbox call-join -- gosandbox run -- "+try).Want(0, "ok ok ok ok EACCES\n")
	})
}

func TestMalformedRequestEndsOnlyItsChannel(t *testing.T) {
	each(t, func(b box) {
		b.Sh("gosandbox run -- sh -c './try channel=12345678; gosandbox run -- ./try chmod=family'").Want(0, "ok\nok\n")
	})
}

func TestPoliciesAreBounded(t *testing.T) {
	each(t, func(b box) {
		b.Sh("gosandbox run -- sh -c './try promise=12 promise=12 promise=12; gosandbox run -- echo after'").Want(0, "ok ok refused\nafter\n")
	})
}

func TestTooDeep(t *testing.T) {
	each(t, func(b box) {
		b.Sh(strings.Repeat("gosandbox run -- ", 17)+"true").Want(125, "", "16 nested")
	})
}
