package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// tree makes small files, a hundred to a directory.
func tree(dir string, files int) {
	for i := range files {
		write(fmt.Sprintf("%s/%d/%d.js", dir, i/100, i), strings.Repeat(fmt.Sprintf("exports.v%d = %[1]d;\n", i), 20+i%100))
	}
}

// beside times a script in a sandbox and outside.
func beside(work string, rounds int, launch command, script, target string) {
	t := race(rounds, launch.sh(script).wall(), command{}.sh(script).wall())
	ratioRow(work, t[0], "native", t[1], target)
}

func (b *bench) throughput() {
	if has("gcc") && has("make") {
		for i := range 12 {
			source := "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <pthread.h>\n"
			for f := range 25 {
				source += fmt.Sprintf("int f%d_%d(char *s) { int n = 0; while (*s) n = n * %[2]d + printf(\"%%zu\", strlen(s++)); return n; }\n", i, f)
			}
			write(fmt.Sprintf("c/%d.c", i), source)
		}
		write("c/Makefile", "CFLAGS = -O2 -fPIC\nall.so: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -shared -o $@ $^\n")
		beside("compile", 21, b.run(), "make -sB -C c", "1.03")
		beside("compile under `--explain`", 9, command{}.sh(`exec "$@" 2>/dev/null`).then("sh").then(b.run("--explain")...), "make -sB -C c", "2")
	}
	beside("grep of a large tree", 21, b.run(), "! grep -rq no-such-text-anywhere /usr/include /usr/share", "1.03")
	beside("2 GiB through a pipe", 15, b.run(), "dd if=/dev/zero bs=64k count=32k status=none | cat", "1.03")
}

func (b *bench) smallFiles() {
	tree("package", 5000)
	write("package/package.json", `{"name": "many", "version": "1.0.0"}`)
	words("tar cf many.tar package").wall()()
	words("tar czf many.tgz package").wall()()
	const unpack = "mkdir x && tar xf many.tar -C x && rm -r x"
	beside("unpack and remove 5,000 files", 15, b.run(), unpack, "1.5, aim 1.2")
	beside("the same with `--waive metadata`: the trips, and no judging", 15, b.run("--waive", "metadata"), unpack, "")
	beside("`cp -a` and remove 5,000 files", 15, b.run(), "cp -a package x && rm -r x", "1.5, aim 1.2")
	if has("npm") {
		beside("`npm install` of 5,000 files", 5, b.run(), `mkdir x && cd x && echo {} >package.json &&
			npm install --silent --offline --no-audit --cache "$PWD/cache" ../many.tgz && cd .. && rm -r x`, "1.5, aim 1.2")
	}
}

// added is the time that a sandbox adds to each call of a load.
func (b *bench) added(work string, launch command, target string, load ...string) {
	loop := command{b.load}.then(load...)
	t := race(9, launch.then(loop...).printed(), loop.printed())
	row(work, show(t[0]), "native, "+show(t[1]), "adds "+show(t[0]-t[1]), target)
}

func (b *bench) calls() {
	b.added("`chmod`", b.run(), "30 µs", "chmod", "1", "file")
	b.added("`fchmod`", b.run(), "30 µs", "fchmod", "1", "file")
	b.added("`chmod`, from 16 threads", b.run(), "30 µs", "chmod", "16", "file")
	storm := command{b.load, "storm"}
	t := race(5, b.run().then(storm...).printed(), storm.printed())
	row("`chmod` calls that give EINTR under 1,000 signals a second, with no SA_RESTART", fmt.Sprintf("%.3f%%", 100*t[0]), fmt.Sprintf("native, %.0f%%", 100*t[1]), "", "")
}

// background starts a command, and returns its pid and the way to stop it.
func background(c command, ready string) (pid int, stop func()) {
	_ = os.Remove(ready)
	cmd := c.cmd()
	must(cmd.Start())
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(ready); err == nil {
			break
		} else if time.Now().After(deadline) {
			must(err)
		}
	}
	return cmd.Process.Pid, func() {
		must(cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait()
	}
}

func (b *bench) network() {
	_, stopServer := background(command{b.load, "serve", "address"}, "address")
	defer stopServer()
	text, err := os.ReadFile("address")
	must(err)
	server, socket := string(text), b.top+"/broker"
	allow := b.run("--allow", server)
	stream := command{b.load, "stream", server}
	t := race(21, allow.then(stream...).printed(), stream.printed())
	ratioRow("1 GiB over TCP", t[0], "native", t[1], "1.03")
	b.added("a connection", allow, "60 µs", "connect", "1", server)
	b.added("a connection, from 16 threads", allow, "60 µs", "connect", "16", server)
	var rules command
	for i := range 5000 {
		rules = append(rules, "--allow", fmt.Sprintf("*.host%d.example.com", i), "--allow", fmt.Sprintf("127.1.%d.%d:443", i/250, i%250))
	}
	b.added("a connection, with 10,000 rules", b.run(rules.then("--allow", server)...), "60 µs", "connect", "1", server)

	_, stopBroker := background(command{b.gosandbox, "egress-broker", "--socket", socket, "--allow", server, "--log", b.top + "/log"}, socket)
	defer stopBroker()
	b.added("a connection through `egress-broker`", b.run("--broker", socket), "", "connect", "1", server)
	visit := command{b.load, "visit", server}
	t = race(3, together(b.run("--broker", socket).then(visit...), 200, 200), together(allow.then(visit...), 200, 200))
	ratioRow("200 runs at once on one broker", 200*t[0], "each with its own rules", 200*t[1], "")
}

func (b *bench) teardown() {
	// Every process holds the pipe that the time is printed on.
	end := func(launch command, processes int) trial {
		script := fmt.Sprintf("i=0; while [ $i -lt %d ]; do sleep 600 & i=$((i+1)); done; sleep 0.3; date +%%s.%%N", processes)
		return func() float64 {
			exited := launch.sh(script).printed()()
			return float64(time.Now().UnixNano())/1e9 - exited
		}
	}
	t := race(5, end(b.run(), 1000), end(b.bwrap("--die-with-parent"), 1000), end(b.run(), 100))
	ratioRow("teardown of 1,000 processes", t[0], "bubblewrap", t[1], "1")
	ratioRow("teardown of 1,000 processes", t[0], "of 100", t[2], "10")
}

// sum adds up a column of a file that every thread of a process has.
func sum(pid int, file string, column int) (total float64) {
	tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	must(err)
	for _, task := range tasks {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/%s", pid, task.Name(), file))
		must(err)
		value, err := strconv.ParseFloat(strings.Fields(string(text))[column], 64)
		must(err)
		total += value
	}
	return total
}

// The columns of schedstat.
const (
	nanosecondsRun = 0
	timesRun       = 2
)

// during is how much a column of a supervisor's schedstat grows in ten idle seconds.
func during(pid, column int) float64 {
	time.Sleep(time.Second)
	before := sum(pid, "schedstat", column)
	time.Sleep(10 * time.Second)
	return sum(pid, "schedstat", column) - before
}

func (b *bench) idle() {
	pid, stop := background(b.run().sh("touch ready; exec sleep 600"), "ready")
	defer stop()
	row("an idle supervisor's wake-ups in 10 s", fmt.Sprint(during(pid, timesRun)), "", "", "0")
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	must(err)
	pages, err := strconv.Atoi(strings.Fields(string(text))[1])
	must(err)
	row("an idle supervisor's resident memory", fmt.Sprintf("%.1f MB", float64(pages*os.Getpagesize())/1e6), "", "", "6 MB")
}

func (b *bench) watch() {
	const limit, runs = 256, 41
	watched := b.run("--memory", fmt.Sprint(limit, "M"), "--memory-by", "watch")
	worst := 0.0
	t := race(runs, func() float64 {
		cmd := watched.then(b.load, "allocate", "touched").cmd()
		cmd.Stderr = nil
		if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 137 {
			panic("the allocator was not stopped")
		}
		over := command{b.load, "touched", "touched"}.printed()() - limit
		worst = max(worst, over)
		return over
	})
	row("the watch's overshoot, huge pages on every core", fmt.Sprintf("%.0f MiB", t[0]), "", fmt.Sprintf("worst of %d: %.0f MiB", runs, worst), "64 MiB")

	cost := func(work, script, target string) {
		pid, stop := background(b.run("--memory", "512M", "--memory-by", "watch").sh(script), "ready")
		defer stop()
		row("the watch for 512 MiB, on "+work, fmt.Sprintf("%.2f%% of a core", during(pid, nanosecondsRun)/1e8), "", "", target)
	}
	cost("100 idle processes", "for i in $(seq 100); do sleep 600 & done; touch ready; wait", "1%")
	cost("a busy process", "touch ready; while :; do :; done", "")
}
