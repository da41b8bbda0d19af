package limits

import "testing"

// hoard has the supervisor hold shared memory until it has no descriptor left,
// and then takes 100 MiB.
const hoard = `
import ctypes, os, sys, time
libc = ctypes.CDLL(None)
for i in range(int(sys.argv[1])):
    if (fd := libc.shm_open(b"/%d" % i, os.O_CREAT | os.O_RDWR, 0o600)) >= 0: os.close(fd)
while int(sys.argv[1]) and libc.syscall({"x86_64": 317, "aarch64": 277}[os.uname().machine], 0x67736278, 0, 0) >= 0: pass
block = b"x" * (100 << 20)
time.sleep(20)`

func TestUsingUpDescriptorsHidesNothing(t *testing.T) {
	f := heavy(t, "python3")
	f.Write("hoard.py", hoard)
	f.stopped("memory", f.Sh("ulimit -n 64; "+f.under("--memory 50M", "python3 hoard.py 0")))
	f.Sh("ulimit -n 64; "+f.under("--memory 50M", "python3 hoard.py 64")).Want(137, "", "cannot hold --memory 50M", "ulimit -n")
}
