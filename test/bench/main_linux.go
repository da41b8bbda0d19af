// Command bench times gosandbox beside its peers, and prints one table.
//
// Every figure is a median of runs that were interleaved in a random order with
// those that it is compared with.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gosandbox/test/rig"
)

// bench is the programs under test, and a directory to work in.
type bench struct {
	top, dir               string
	gosandbox, floor, load string
}

func main() {
	binary := flag.String("binary", "bin/gosandbox", "the binary to time")
	only := flag.String("only", "", "run just the groups that match this expression")
	flag.Parse()
	b, err := prepare(*binary)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(b.top) }()
	fmt.Println("| Work | gosandbox | Compared with | Result | Target |\n|---|---|---|---|---|")
	for _, group := range []struct {
		name string
		run  func()
	}{
		{"launch", b.launches}, {"rate", b.rates}, {"grants", b.grants}, {"carve-outs", b.carveOuts}, {"unusual", b.unusual},
		{"throughput", b.throughput}, {"files", b.smallFiles}, {"calls", b.calls}, {"network", b.network},
		{"teardown", b.teardown}, {"idle", b.idle}, {"watch", b.watch},
	} {
		if regexp.MustCompile(*only).MatchString(group.name) {
			group.run()
		}
	}
}

// prepare installs the programs alike: how a file was written decides the size of
// its pages in the cache, and that shows in a launch.
func prepare(binary string) (*bench, error) {
	top, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	b := &bench{top, top + "/work", top + "/bin/gosandbox", top + "/bin/floor", top + "/bin/load"}
	err = errors.Join(os.Mkdir(b.dir, 0o755), os.Mkdir(top+"/bin", 0o755), rig.Build(top, "", "gosandbox/test/bench/floor", "gosandbox/test/bench/load"))
	if err == nil {
		err = exec.Command("install", binary, top+"/floor", top+"/load", top+"/bin").Run()
	}
	return b, errors.Join(err, os.Chdir(b.dir), os.Setenv("PATH", rig.SystemPath))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// has reports whether a tool is installed, and says so if its rows are left out.
func has(tool string) bool {
	_, err := exec.LookPath(tool)
	if err != nil {
		log.Printf("%s is missing, so its rows are too", tool)
	}
	return err == nil
}

// trial is one measurement, in seconds unless it says otherwise.
type trial func() float64

// race returns each trial's median.
func race(rounds int, trials ...trial) []float64 {
	samples := make([][]float64, len(trials))
	for round := range rounds + 1 {
		for _, i := range rand.Perm(len(trials)) {
			if sample := trials[i](); round > 0 { // the first warms the caches
				samples[i] = append(samples[i], sample)
			}
		}
	}
	medians := make([]float64, len(trials))
	for i, s := range samples {
		slices.Sort(s)
		medians[i] = s[len(s)/2]
	}
	return medians
}

// command is an argument vector.
type command []string

func words(line string) command { return strings.Fields(line) }

func (c command) then(args ...string) command { return slices.Concat(c, args) }

func (c command) sh(script string) command { return c.then("/bin/sh", "-c", script) }

// wall times the command from fork to wait.
func (c command) wall() trial { return c.wallIn(os.Environ()) }

func (c command) wallIn(env []string) trial {
	path, err := exec.LookPath(c[0])
	must(err)
	attributes := &syscall.ProcAttr{Env: env, Files: []uintptr{null.Fd(), null.Fd(), 2}}
	return func() float64 {
		var status syscall.WaitStatus
		start := time.Now()
		pid, err := syscall.ForkExec(path, c, attributes)
		for again := err == nil; again; again = err == syscall.EINTR {
			_, err = syscall.Wait4(pid, &status, 0, nil)
		}
		elapsed := time.Since(start)
		if must(err); status != 0 {
			panic(fmt.Sprintf("%.200q failed: %#x", c, status))
		}
		return elapsed.Seconds()
	}
}

var null, _ = os.OpenFile(os.DevNull, os.O_RDWR, 0)

func (c command) cmd() *exec.Cmd {
	cmd := exec.Command(c[0], c[1:]...)
	cmd.Stderr = os.Stderr
	return cmd
}

// printed is the number that the command prints.
func (c command) printed() trial {
	return func() float64 {
		out, err := c.cmd().Output()
		must(err)
		value, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
		must(err)
		return value
	}
}

func (b *bench) run(flags ...string) command {
	return command{b.gosandbox, "run"}.then(flags...).then("--")
}

// bwrapArgs is the sandbox that launches are compared with.
func (b *bench) bwrapArgs() command {
	return words(`--unshare-all --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
		--ro-bind /etc /etc --proc /proc --dev /dev --tmpfs /tmp`).then("--bind", b.dir, b.dir)
}

func (b *bench) bwrap(args ...string) command {
	return command{"bwrap"}.then(b.bwrapArgs()...).then(args...)
}

func write(name, text string) {
	must(os.MkdirAll(filepath.Dir(name), 0o755))
	must(os.WriteFile(name, []byte(text), 0o644))
}

func row(work, ours, theirs, result, target string) {
	fmt.Printf("| %s | %s | %s | %s | %s |\n", work, ours, theirs, result, target)
}

// ratioRow compares two times.
func ratioRow(work string, ours float64, peer string, theirs float64, target string) {
	row(work, show(ours), peer+", "+show(theirs), fmt.Sprintf("%.3g", ours/theirs), target)
}

func show(seconds float64) string {
	switch {
	case seconds < 1e-3:
		return fmt.Sprintf("%.3g µs", seconds*1e6)
	case seconds < 1:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	}
	return fmt.Sprintf("%.3g s", seconds)
}
