package run

import (
	"testing"

	"gosandbox/test/rig"
)

// A command that asks its parent to trace it stops on every signal.
func TestATracedStopIsNotPassedOn(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		rig.Need(b, "python3")
		b.Write("traced.py", `
import ctypes, os, signal, termios, time
termios.tcsetattr(0, termios.TCSANOW, termios.tcgetattr(0))  # takes the terminal
first = os.getpid()
if os.fork() == 0:
    while open(f"/proc/{first}/stat").read().split()[2] != "t": time.sleep(0.01)
    time.sleep(0.2)
    os.kill(first, signal.SIGKILL)
    os._exit(0)
ctypes.CDLL(None).ptrace(0, 0, 0, 0)
os.kill(first, signal.SIGUSR1)`)
		b.Write("script", "#!/bin/sh\ntrap 'hit=yes' USR1\ngosandbox run -- python3 traced.py\necho status=$? hit=$hit.\n")
		b.Terminal().Enter("./script\n", `status=137 hit=\.`)
	})
}

// chain has the first process trace the second, and the third try to trace the
// first. There is no ring, so even if that is let through all three can be killed.
const chain = `
import ctypes, errno, os, sys, time
libc = ctypes.CDLL(None, use_errno=True)
def seize(pid, options):
    return errno.errorcode[ctypes.get_errno()] if libc.ptrace(0x4206, pid, 0, options) else "ok"
first, traceexit = os.getpid(), 0x40
libc.prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)  # Yama: anybody may trace us
if (second := os.fork()) == 0: time.sleep(99)
print(seize(second, traceexit), flush=True)
read, write = os.pipe()
if os.fork() == 0:
    print(seize(first, traceexit), seize(first, 0), flush=True)
    os._exit(0)
os.close(write)
os.read(read, 1)`

func TestTracersCannotFormARing(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		rig.Need(b, "python3")
		b.Gosandbox("run", "python3", "-c", chain).Want(0, "ok\nEPERM ok\n")
	})
}

func TestNoLeaseHoldsUpAnExec(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		rig.Need(b, "python3")
		b.Write("file", "")
		b.Gosandbox("run", "python3", "-c", `
import fcntl
file = open("file")
for lease in fcntl.F_RDLCK, fcntl.F_WRLCK:
    try: print(fcntl.fcntl(file, fcntl.F_SETLEASE, lease))
    except OSError as e: print(e.errno)`).Want(0, "0\n1\n")
	})
}
