//go:build vm

// Package vm runs tests on other kernels. It boots Debian's under QEMU, with
// software emulation and no network card; fetch-kernels gets them.
//
// A guest has loopback, devpts, cgroup v2, swap, tmpfs on /tmp and /dev/shm, and
// at /mnt/9p an empty, writable, uncached 9p share.
package vm

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"gosandbox/test/rig"
	"gosandbox/test/vm/job"
)

//go:embed init.sh
var initScript []byte

// Job and Result are defined where the guest's agent can share them.
type (
	Job    = job.Job
	Result = job.Result
)

// Kernel is one that fetch-kernels provides.
type Kernel struct{ Version, Arch string }

func (k Kernel) String() string { return k.Version + "-" + k.Arch }

// Kernels lists them all. 6.1 has Landlock ABI 2, and 6.12 has ABI 6.
var Kernels = []Kernel{{"6.1", "amd64"}, {"6.12", "amd64"}, {"6.1", "arm64"}, {"6.12", "arm64"}}

// Native reports whether the host's programs can run on the kernel.
func (k Kernel) Native() bool { return k.Arch == runtime.GOARCH }

// Guest describes a machine.
type Guest struct {
	Kernel Kernel
	// HostRoot shows the host's root, under an overlay that keeps every change
	// in the guest. It needs a Native kernel. Without it there is only busybox.
	HostRoot   bool
	NoLandlock bool
	Yama       int // kernel.yama.ptrace_scope; a Root job can change it later
	// Files maps names in job.Bin to programs on the host.
	Files map[string]string
}

// slots bounds the guests that run at once: each takes 1.5 GiB.
var slots = make(chan struct{}, min(runtime.NumCPU(), 4))

// Check runs the jobs, and reports each as a subtest that passes on status 0.
func (g Guest) Check(t *testing.T, jobs ...Job) []Result {
	t.Helper()
	results := g.Run(t, jobs...)
	for _, r := range results {
		t.Run(r.Name, func(t *testing.T) {
			t.Logf("after %v:\n%s", r.Elapsed.Round(time.Millisecond), r.Output)
			if r.Status != 0 {
				t.Errorf("status %d (timed out: %t)", r.Status, r.TimedOut)
			}
		})
	}
	return results
}

// Run boots the guest once, runs the jobs in order and returns their results.
func (g Guest) Run(t testing.TB, jobs ...Job) []Result {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/initramfs", g.initramfs(t, jobs), 0o600))
	must(t, os.Mkdir(dir+"/share", 0o777))
	must(t, os.Chmod(dir+"/share", 0o777))
	for _, disk := range []string{"/swap", "/results"} {
		must(t, os.WriteFile(dir+disk, nil, 0o600))
		must(t, os.Truncate(dir+disk, 512<<20))
	}

	slots <- struct{}{}
	defer func() { <-slots }()
	timeout := 2 * time.Minute // to boot
	for _, j := range jobs {
		timeout += cmp.Or(j.Timeout, job.DefaultTimeout)
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	program, args := g.qemu(t)
	qemu := exec.CommandContext(ctx, program, args...)
	qemu.Dir = dir
	console, qemuErr := qemu.CombinedOutput()

	disk, err := os.Open(dir + "/results")
	must(t, err)
	defer func() { must(t, disk.Close()) }()
	decoder := json.NewDecoder(disk)
	results := make([]Result, len(jobs))
	for i := range results {
		if decoder.Decode(&results[i]) != nil {
			t.Fatalf("guest %v stopped before job %q ended (QEMU's error: %v); its console:\n%s", g.Kernel, jobs[i].Name, qemuErr, console)
		}
	}
	return results
}

func (g Guest) qemu(t testing.TB) (program string, args []string) {
	// Nehalem has what Go and glibc want, but no AVX, which is slow to emulate.
	// With a thread for each CPU, QEMU may run a stale copy of code that the kernel
	// has patched. On amd64 that is a breakpoint, and the guest panics.
	program, console, machine, cpu, accel := "qemu-system-x86_64", "ttyS0", "q35", "Nehalem", "tcg,thread=single"
	if g.Kernel.Arch == "arm64" {
		program, console, machine, cpu, accel = "qemu-system-aarch64", "ttyAMA0", "virt", "cortex-a72", "tcg"
	}
	_, err := exec.LookPath(program)
	need(t, err, "QEMU")
	lsm := "landlock,yama"
	if g.NoLandlock {
		lsm = "yama"
	}
	args = []string{
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio", "-nic", "none",
		"-accel", accel, "-machine", machine, "-cpu", cpu, "-smp", "2", "-m", "1536",
		"-kernel", cached(t, g.Kernel.String()+"/vmlinuz"), "-initrd", "initramfs",
		"-append", fmt.Sprintf("console=%s quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check lsm=%s yama=%d host_root=%t",
			console, lsm, g.Yama, g.HostRoot),
		"-drive", "if=virtio,format=raw,cache=unsafe,file=swap",
		"-drive", "if=virtio,format=raw,cache=unsafe,file=results",
		"-virtfs", "local,mount_tag=share,security_model=mapped-xattr,path=share",
	}
	if g.HostRoot {
		args = append(args, "-virtfs", "local,mount_tag=root,security_model=none,readonly=on,multidevs=remap,path=/")
	}
	return program, args
}

func (g Guest) initramfs(t testing.TB, jobs []Job) []byte {
	archive := initramfs{dirs: map[string]bool{}}
	copyIn := func(name, from string) {
		content, err := os.ReadFile(from)
		must(t, err)
		archive.add(name, content)
	}
	archive.add("/init", initScript)
	copyIn("/bin/busybox", cached(t, "busybox-"+g.Kernel.Arch))
	modules, err := filepath.Glob(cached(t, g.Kernel.String()) + "/modules/*")
	must(t, err)
	for _, module := range modules {
		copyIn("/modules/"+filepath.Base(module), module)
	}
	copyIn(job.Dir+"/agent", Build(t, g.Kernel, "-tags=vm", "gosandbox/test/vm/agent"))
	for name, from := range g.Files {
		copyIn(path.Join(job.Bin, name), from)
	}
	list, err := json.Marshal(jobs)
	must(t, err)
	archive.add(job.List, list)
	return archive.finish()
}

func cached(t testing.TB, name string) string {
	dir, err := os.UserCacheDir()
	must(t, err)
	file := filepath.Join(dir, "gosandbox-vm", name)
	_, err = os.Stat(file)
	need(t, err, "the files of test/vm/fetch-kernels")
	return file
}

func need(t testing.TB, lack error, what string) {
	t.Helper()
	if lack != nil {
		rig.Lacks(t, fmt.Sprintf("%s: %v", what, lack))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
