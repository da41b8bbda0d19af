package soak

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"
)

// busy runs pipelines, and calls that the supervisor answers, and checks each.
const busy = `trap '' HUP INT QUIT TERM USR1 USR2 ALRM; trap 'heard=yes' WINCH
echo $$ >pid
i=0; until [ $i -ge %d ] && [ "$heard" ]; do i=$((i+1))
	echo $i | cat | cat >file || echo "pipeline: $?"
	chmod 600 file && touch -d @$i file || echo "metadata: $?"
	stat -c '%%a %%Y' file | grep -qx "600 $i" && grep -qx $i file || echo "round $i was lost"
	chmod 600 $O/kept 2>&1 | grep -q 'not permitted\|denied' || echo "chmod outside was not refused"
	kill -0 $$ || echo "kill: $?"
done; echo done`

func nap(d time.Duration) {
	span := syscall.NsecToTimespec(int64(d))
	_ = syscall.Nanosleep(&span, nil) // time.Sleep would round up to a millisecond
}

func TestSignalStorm(t *testing.T) {
	storm := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGCHLD, syscall.SIGURG, syscall.SIGCONT, syscall.SIGSTOP}
	each(t, func(b box) {
		b.Write(b.Outside+"/kept", "")
		for _, w := range supervised {
			b.Write("pid", "")
			words := b.words(w, "subject", "sh", fmt.Sprintf(busy, counts.rounds))
			cmd := b.Command(words[0], words[1:]...)
			wait := b.Start(cmd)
			shell, err := os.FindProcess(b.Pid("pid")) // it waits for a signal, so the id is still its own
			b.Must(err)
			sent := make(chan int)
			go func() {
				n := 0
				for random := b.random(0); ; n++ {
					sig, to := storm[random.IntN(len(storm))], []*os.Process{cmd.Process, shell}[n%2]
					if to.Signal(sig) != nil || sig == syscall.SIGSTOP && to.Signal(syscall.SIGCONT) != nil {
						break
					}
					nap(100 * time.Microsecond)
				}
				sent <- n
			}()
			b.untraced(wait()).Want(0, "done\n")
			b.Logf("%s: %d signals over at least %d rounds", w.name, <-sent, counts.rounds)
		}
		b.wantNoLitter()
	})
}

func TestASignalDuringTheLaunchEndsIt(t *testing.T) {
	// Not SIGQUIT: the Go runtime answers it with a trace until main can catch it.
	fatal := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}
	each(t, func(b box) {
		n := counts.signals * len(fatal) * len(supervised)
		b.repeat(n, 2, func(i int) {
			sig, words := fatal[i%len(fatal)], b.words(supervised[i/len(fatal)%len(supervised)], "subject", "sh", "exec sleep 999")
			cmd := b.Command(words[0], words[1:]...)
			wait := b.Start(cmd)
			nap(time.Duration(b.random(i).Int64N(int64(10 * time.Millisecond))))
			b.Must(cmd.Process.Signal(sig))
			b.untraced(wait()).Want(128+int(sig), "")
		})
		b.Logf("%d launches were signalled", n)
	})
}
