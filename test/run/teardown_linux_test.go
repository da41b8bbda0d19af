package run

import (
	"io"
	"os"
	"slices"
	"syscall"
	"testing"

	"gosandbox/test/rig"
)

// strays leaves processes in every place that one can get to, and lists them.
const strays = `
stay='echo $$ >>pids; exec sleep 99'
sh -c "$stay" &
setsid sh -c "$stay" &
(setsid sh -c "setsid sh -c '$stay' &" &)
sh -c "trap '' TERM HUP INT; $stay" &
bash -c "set -m; sh -c '$stay' | sh -c '$stay' &"
until [ $(wc -l <pids) = 6 ]; do sleep 0.01; done
`

func anyRunning(pids []int) bool { return slices.ContainsFunc(pids, rig.Running) }

func TestEverythingEndsWithTheRun(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("pids", "")
		b.Gosandbox("run", "sh", "-c", strays).Want(0, "")
		for _, pid := range b.Pids("pids", 6) {
			if _, err := syscall.Getpgid(pid); err != syscall.ESRCH {
				b.Errorf("process %d is still there, if only as a zombie", pid)
			}
		}
	})
}

func TestEverythingEndsWithAKilledSupervisor(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("pids", "")
		cmd := b.Command("gosandbox", "run", "sh", "-c", strays+"echo $$ >>pids; touch $TMPDIR/left; chmod 0 $TMPDIR; echo $$ >>pids; wait")
		read, write, err := os.Pipe()
		b.Must(err)
		cmd.Stdout = write
		wait := b.Start(cmd)
		b.Must(write.Close())
		pids := b.Pids("pids", 8)
		b.Must(cmd.Process.Kill())
		wait().Want(137, "")
		_, err = io.ReadAll(read) // every one of them holds the pipe
		b.Must(err)
		b.Eventually("all are gone", func() bool { return !anyRunning(pids) })

		b.Sh("ls $TMPDIR | wc -l").Want(0, "2\n")
		b.Mkdir(b.Tmp + "/gosb.4194303.mine")
		b.Gosandbox("run", "true").Want(0, "")
		b.Sh("ls $TMPDIR").Want(0, "gosb.4194303.mine\n")
	})
}

func TestTimeoutEndsAPipeline(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Sh("gosandbox run --timeout 0.2s -- sh -c 'sleep 99 | cat' | cat; exit ${PIPESTATUS[0]}").Want(124, "", "timeout")
	})
}

func TestTheCallersProcessesAreLeftAlone(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		// These two are children of gosandbox that it did not start.
		b.Sh(`sleep 99 >&- 2>&- & echo $! >pid; exec gosandbox run -- echo hi > >(sed s/hi/ho/)`).Want(0, "ho\n")
		pid := b.Pid("pid")
		if !rig.Running(pid) {
			b.Fatal("a process of the caller's was killed")
		}
		b.Must(syscall.Kill(pid, syscall.SIGKILL))

		rig.Need(b, "python3")
		const join = `python3 -c "import os; os.setpgid(0, $$); print('joined')"`
		b.Sh("set -m; "+join+"; :").Want(0, "joined\n")
		b.Sh("gosandbox run -- "+join+"; echo alive").Want(0, "alive\n", "Operation not permitted")
	})
}

func TestWaivedTeardownLeavesProcessesRunning(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("pids", "")
		b.Sh(`gosandbox run --waive teardown -- sh -c 'sleep 99 & echo $! >pids' >/dev/null 2>&1`).Want(0, "")
		pid := b.Pid("pids")
		if !rig.Running(pid) {
			b.Fatal("the process was killed")
		}
		b.Must(syscall.Kill(pid, syscall.SIGKILL))
	})
}

func TestDieWithParent(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		rig.Need(b, "python3")
		b.Write("pids", "")
		// The thread that starts the run ends at once, which must not count.
		parent := b.Command("python3", "-c", `
import subprocess, threading, time, os
script = "echo $$ >>pids; until [ -e go ]; do sleep 0.01; done; echo $$ >>pids; exec sleep 99"
def start():
    subprocess.Popen(["gosandbox", "run", "--die-with-parent", "sh", "-c", script])
    while not os.path.getsize("pids"): time.sleep(0.01)
t = threading.Thread(target=start); t.start(); t.join(); time.sleep(0.1)
open("go", "w"); time.sleep(99)`)
		wait := b.Start(parent)
		pids := b.Pids("pids", 2)
		b.Must(parent.Process.Kill())
		wait()
		b.Eventually("the command is gone", func() bool { return !anyRunning(pids) })
		b.Sh("ls -A $TMPDIR").Want(0, "")
	})
}

func TestPrivateDirectoriesAreRemoved(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Outside+"/keep/file", "kept")
		b.Sh(`gosandbox run -e O -- sh -ec 'for d in $HOME $TMPDIR; do
			cd $d; test -z "$(ls -A)"; stat -c %a .
			ln -s $O/keep link; mkdir -p a/b; touch a/b/f; ln -s $O/keep a/b/link; chmod 0 a/b a .
		done'; ls -A $TMPDIR; cat $O/keep/file; stat -c %a $O/keep`).Want(0, "700\n700\nkept755\n")
	})
}
