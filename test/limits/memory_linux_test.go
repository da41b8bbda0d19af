package limits

import (
	"fmt"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

// heavy runs f once, as the least privileged user, and beside no other that is heavy.
func heavy(t *testing.T, tools ...string) form {
	if testing.Short() {
		t.Skip("touches hundreds of megabytes")
	}
	rig.Need(t, tools...)
	return form{rig.New(t, rig.Ordinary()), plainRun}
}

func TestRuntimes(t *testing.T) {
	for _, c := range []struct{ tool, file, program, command string }{
		{"node", "hog.js", `const memory = new WebAssembly.Memory({initial: 16 * process.argv[2]})
			new Uint8Array(memory.buffer).fill(1)
			setTimeout(() => console.log("ready"), process.argv[2] > 100 ? 20000 : 0)`, "node hog.js"},
		{"java", "Hog.java", `class Hog { public static void main(String[] args) throws Exception {
			byte[] block = new byte[Integer.parseInt(args[0]) << 20];
			java.util.Arrays.fill(block, (byte) 1);
			if (block.length > 100 << 20) Thread.sleep(20000);
			System.out.println("ready"); } }`, "java -Xmx1g -XX:TieredStopAtLevel=1 -XX:-UsePerfData Hog.java"},
		{"sh", "hog.sh", `if [ $1 -gt 100 ]; then sleep 20; fi | limithog $1`, "sh hog.sh"},
	} {
		t.Run(c.file, func(t *testing.T) {
			f := heavy(t, c.tool)
			f.Write(c.file, c.program)
			f.run("--memory 256M", c.command+" 20").Want(0, "ready\n")
			f.stopped("memory", f.run("--memory 256M", c.command+" 600"))
		})
	}
}

func TestMemoryOfTheWholeTree(t *testing.T) {
	eachForm(t, func(f form) {
		if testing.Short() {
			f.Skip("touches hundreds of megabytes")
		}
		f.run("--memory 200M", "limithog 80").Want(0, "ready\n")
		e := f.stopped("memory", f.run("--memory 200M", "sh -c 'for i in 1 2 3 4 5 6; do sleep 20 | limithog 80 & done; wait'"))
		if e.MemoryBy != "watch" || e.PeakMemory < 200<<20 || e.CPU <= 0 {
			f.Errorf("status %+v", e)
		}
	})
}

func TestMembersShareTheCallsLimits(t *testing.T) {
	for limit, c := range map[string]struct{ value, member string }{
		"memory":     {"100M", "sh -c 'sleep $0 | limithog 40' $1"},
		"pids":       {"8", "sh -c 'sleep $0 & sleep $0; :' $1"},
		"max-output": {"10", "echo 1234"},
	} {
		t.Run(limit, func(t *testing.T) {
			rig.Each(t, func(b *rig.Box) {
				f, flags := form{b, "gosandbox call-hold FLAGS"}, "--"+limit+" "+c.value
				b.Write("driver", "for i in $(seq $2); do gosandbox call-join -- "+c.member+" >/dev/null & done; wait")
				f.run(flags, "sh driver 0.1 1").Want(0, "")
				f.stopped(limit, f.run(flags, "sh driver 20 4"))
			})
		})
	}
}

func TestMembersLimitIsItsOwn(t *testing.T) {
	for name, holder := range map[string]string{"held": "gosandbox call-hold", "in a run": "gosandbox run -- gosandbox call-hold"} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(b *rig.Box) {
				b.Write("driver", `j="gosandbox call-join"
					$j sleep 20 & other=$!
					$j --cpu-time 300ms sh -c 'while :; do :; done'; echo $?
					$j --cpu-time 300ms true; echo $?
					kill $other; wait $other; echo $?`)
				b.Sh(holder+" -- sh driver").Want(0, "137\n0\n143\n", "--cpu-time")
			})
		})
	}
}

func TestPagesSharedAfterForkCountOnce(t *testing.T) {
	f := heavy(t, "python3")
	f.Write("fork.py", `import os, sys, time
block = bytearray(b"x") * (60 << 20)
for _ in range(5):
    if os.fork() == 0:
        if sys.argv[1] == "write":
            block[::4096] = bytes(len(block) // 4096)
        time.sleep(20 if sys.argv[1] == "write" else 0.3)
        os._exit(0)
for _ in range(5):
    os.wait()`)
	f.run("--memory 200M", "python3 fork.py keep").Want(0, "")
	f.stopped("memory", f.run("--memory 200M", "python3 fork.py write"))
}

func TestPrivateSharedMemoryCounts(t *testing.T) {
	rig.Need(t, "python3")
	eachForm(t, func(f form) {
		// It is closed and never mapped, so no process shows it.
		f.Write("shm.py", `import _posixshmem, os, sys, time
for i in range(int(sys.argv[1])):
    fd = _posixshmem.shm_open("/hog%d" % i, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    os.posix_fallocate(fd, 0, 200 << 10)
    os.close(fd)
time.sleep(int(sys.argv[2]))`)
		f.run("--memory 64M", "python3 -S shm.py 10 0").Want(0, "")
		f.stopped("memory", f.run("--memory 64M", "python3 -S shm.py 400 20"))
	})
}

const takeMiB = "dd if=/dev/zero of=/dev/null status=none count=1 bs=%dM"

func TestRlimit(t *testing.T) {
	eachForm(t, func(f form) {
		const flags = "--memory 64M --memory-by rlimit"
		f.run(flags, fmt.Sprintf(takeMiB, 8)).Want(0, "")
		f.run(flags, fmt.Sprintf(takeMiB, 100)).Want(1, "", "memory exhausted")
		if e := f.exit(); e.MemoryBy != "rlimit" || e.Limit != "" {
			f.Errorf("status %+v", e)
		}
	})
}

func TestWithoutCgroup(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		if b.Sh("gosandbox run --memory 1G --cpus 1 --memory-by cgroup -- true").Status == 0 {
			b.Skip("this host delegates a cgroup")
		}
		b.Sh("gosandbox run --cpus 1 -- echo ran").Want(125, "", "--cpus needs a delegated cgroup", "systemd-run")
		b.Sh("gosandbox call-hold --cpus 1 -- echo ran").Want(125, "", "--cpus needs a delegated cgroup")
		b.Sh("gosandbox call-hold -- gosandbox call-join --cpus 1 -- echo ran").Want(125, "", "--cpus needs a delegated cgroup")
		b.Sh("gosandbox run --exec --memory 64M -- "+fmt.Sprintf(takeMiB, 8)).Want(0, "", "weaker", "address space")
		b.Sh("gosandbox run --exec --memory 64M -- "+fmt.Sprintf(takeMiB, 100)).Want(1, "", "weaker", "memory exhausted")
		if r := b.Sh("gosandbox run --memory 1G --status-fd 1 -- true"); !strings.Contains(r.Stdout, `"memory_by":"watch"`) {
			b.Errorf("%+v", r)
		}
	})
}
