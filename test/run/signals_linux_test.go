package run

import (
	"fmt"
	"syscall"
	"testing"

	"gosandbox/test/rig"
)

func TestTermReachesATrap(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("ready", "")
		cmd := b.Command("gosandbox", "run", "sh", "-c", "trap 'echo trapped; exit 7' TERM; sleep 99 & echo $$ >ready; wait")
		wait := b.Start(cmd)
		b.Pid("ready")
		b.Must(cmd.Process.Signal(syscall.SIGTERM))
		wait().Want(7, "trapped\n")
	})
}

// counter lists the signals that it gets. Real-time order keeps the last one last.
const counter = `
import os, signal
wanted = {1, 2, 3, 10, 12, 14, 15, 28}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
log = open("got", "a", buffering=1)
print(0, file=log)
while (n := signal.sigwait(wanted)) != 28: print(int(n), file=log)`

func TestSignalsArriveOnce(t *testing.T) {
	for _, inherited := range []string{"--default-signal", "--block-signal", "--ignore-signal"} {
		t.Run(inherited, func(t *testing.T) { signalsArriveOnce(t, inherited) })
	}
}

func signalsArriveOnce(t *testing.T, inherited string) {
	rig.Each(t, func(b *rig.Box) {
		rig.Need(b, "python3")
		b.Write("got", "")
		cmd := b.Command("env", inherited+"=HUP,INT,QUIT,USR1,USR2,ALRM,TERM,WINCH", "gosandbox", "run", "python3", "-c", counter)
		wait := b.Start(cmd)
		want := "0\n"
		for i, sig := range []syscall.Signal{1, 2, 3, 10, 12, 14, 15, 2, 15} {
			b.AwaitLines("got", i+1)
			target := cmd.Process.Pid
			if i > 6 { // its whole group, as a terminal or a CI runner does
				target = -target
			}
			b.Must(syscall.Kill(target, sig))
			want += fmt.Sprintln(int(sig))
		}
		b.AwaitLines("got", 10)
		b.Must(cmd.Process.Signal(syscall.SIGWINCH))
		wait().Want(0, "")
		if got := b.Read("got"); got != want {
			b.Errorf("got %q, want %q", got, want)
		}
	})
}
