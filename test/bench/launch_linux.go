package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

const noop = "/bin/true"

// hold opens a call, and returns the way to join it and the way to end it.
func (b *bench) hold() (join command, end func()) {
	holder := command{b.gosandbox, "call-hold"}.cmd()
	in, err := holder.StdinPipe()
	must(err)
	out, err := holder.StdoutPipe()
	must(err)
	must(holder.Start())
	handle, err := bufio.NewReader(out).ReadString('\n')
	must(err)
	return command{b.gosandbox, "call-join", "--call", strings.TrimSpace(handle), "--"}, func() {
		must(in.Close())
		must(holder.Wait())
	}
}

func (b *bench) launches() {
	join, end := b.hold()
	defer end()
	write("project.toml", "ro = [\"/opt\"]\nenv = [\"MODE=check\"]\nallow = [\"127.0.0.1:8080\"]\ntimeout = \"5m\"\n")
	rows := []struct {
		work   string
		launch command
		target string
	}{
		{"`run`", b.run(), "0.65, toward 0.5"},
		{"`run --exec`", b.run("--exec"), "toward 0.5"},
		{"`call-join`", join, "toward 0.5"},
		{"`gosandbox bwrap`, the same arguments", command{b.gosandbox, "bwrap"}.then(b.bwrapArgs()...), "toward 0.5"},
		{"`run -p FILE`", b.run("-p", "./project.toml"), "0.65"},
		{"`run -p cc`", b.run("-p", "cc"), "0.65"},
		{"`run -p python`", b.run("-p", "python"), "0.65"},
		{"`run --allow NAME`", b.run("--allow", "*.example.com", "--allow", "example.test"), "0.65"},
		{"`run --memory 1G`", b.run("--memory", "1G"), ""},
		{"an empty Go fork-and-wait: the floor", command{b.floor}, ""},
		{"no launcher", nil, ""},
	}
	trials := []trial{b.bwrap(noop).wall(), words("bwrap --ro-bind / /").then(noop).wall()}
	for _, r := range rows {
		trials = append(trials, r.launch.then(noop).wall())
	}
	t := race(600, trials...)
	peer, plain, t := t[0], t[1], t[2:]
	run, bare := t[0], t[len(t)-1]
	ratioRow("time that `run` adds to `/bin/true`", run-bare, "bubblewrap", peer-bare, "0.5")
	for i, r := range rows {
		ratioRow("launch: "+r.work, t[i], "bubblewrap", peer, r.target)
	}
	ratioRow("launch: `call-join`", t[2], "`run`", run, "1")
	ratioRow("launch: `run --allow NAME`", t[7], "`run`", run, "1.05")
	ratioRow("launch: `run`", run, "`bwrap --ro-bind / /`", plain, "")
	if has("firejail") {
		t := race(30, b.run().then(noop).wall(), words("firejail --quiet --noprofile --net=none --seccomp").then(noop).wall())
		ratioRow("launch: `run`", t[0], "firejail", t[1], "0.5")
	}
}

// together is the time for each launch, when width of them run at once.
func together(launch command, width, total int) trial {
	one := launch.wall()
	return func() float64 {
		var all sync.WaitGroup
		start := time.Now()
		for range width {
			all.Go(func() {
				for range total / width {
					one()
				}
			})
		}
		all.Wait()
		return time.Since(start).Seconds() / float64(total)
	}
}

func (b *bench) rates() {
	for _, width := range []int{4, 32} {
		t := race(7, together(b.run().then(noop), width, 320), together(b.bwrap(noop), width, 320), together(command{b.floor, noop}, width, 320))
		for i, peer := range []string{"bubblewrap", "the floor"} {
			row(fmt.Sprintf("launches a second, %d at a time", width), fmt.Sprintf("%.0f", 1/t[0]),
				fmt.Sprintf("%s, %.0f", peer, 1/t[i+1]), fmt.Sprintf("%.2f", t[i+1]/t[0]), []string{"2, or the next row", "0.8"}[i])
		}
	}
}

func (b *bench) grants() {
	var flags, binds command
	for i := range 10000 {
		dir := fmt.Sprintf("%s/grants/%d", b.top, i)
		must(os.MkdirAll(dir, 0o755))
		flags, binds = append(flags, "--ro", dir), append(binds, "--ro-bind", dir, dir)
	}
	thousand := b.run(flags[:2000]...).then(noop).wall()
	t := race(3, thousand, b.bwrap(binds[:3000]...).then(noop).wall())
	ratioRow("launch with 1,000 grants", t[0], "bubblewrap", t[1], "0.01")
	t = race(15, b.run(flags...).then(noop).wall(), thousand)
	ratioRow("launch with 10,000 grants", t[0], "1,000 grants", t[1], "11")
}

func (b *bench) carveOuts() {
	write(".env", "TOKEN=1\n")
	write(".git/hooks/pre-commit", "")
	write("small/file", "")
	tree("large", 20000)
	masks := func(dir string) command {
		return b.run("--deny", ".env", "--ro", ".git/hooks", "--deny", dir).then(noop)
	}
	hooks := b.dir + "/.git/hooks"
	t := race(200, masks("small").wall(), masks("large").wall(),
		b.bwrap("--ro-bind", "/dev/null", b.dir+"/.env", "--ro-bind", hooks, hooks, "--tmpfs", b.dir+"/small", noop).wall())
	ratioRow("launch with three carve-outs", t[0], "bubblewrap", t[2], "1")
	ratioRow("the same, denying 20,000 files", t[1], "denying one", t[0], "1")
	for _, made := range []string{".env", ".git", "small", "large"} {
		must(os.RemoveAll(made))
	}
}

// unusual times the paths that ordinary use does not.
func (b *bench) unusual() {
	env := os.Environ()
	for i := range 10000 {
		env = append(env, fmt.Sprintf("VARIABLE_%d=%s", i, strings.Repeat("x", 80)))
	}
	t := race(30, b.run("--inherit-env").then(noop).wallIn(env), b.bwrap(noop).wallIn(env))
	ratioRow("launch with 10,000 variables", t[0], "bubblewrap", t[1], "")

	deep := b.dir + strings.Repeat("/directory", 300)
	must(os.MkdirAll(deep, 0o755))
	t = race(100, b.run("-C", deep).then(noop).wall(), b.bwrap("--bind", deep, deep, "--chdir", deep, noop).wall())
	ratioRow("launch 300 directories deep", t[0], "bubblewrap", t[1], "")
	b.added("`chmod` 300 directories deep", b.run(), "", "chmod", "1", deep+"/file")

	threads := command{b.load, "threads"}
	t = race(9, b.run().then(threads...).wall(), threads.wall())
	ratioRow("5,000 short threads", t[0], "native", t[1], "")

	fill := func(launch command, dir string) trial {
		return func() float64 {
			filled := launch.sh("exec " + b.load + " fill " + dir).printed()()
			if launch == nil {
				words("rm -rf " + dir).wall()()
			}
			return float64(time.Now().UnixNano())/1e9 - filled
		}
	}
	t = race(3, fill(b.run("--ro", b.load), "$TMPDIR"), fill(nil, b.top+"/filled"))
	ratioRow("cleaning a TMPDIR of 100,000 files", t[0], "`rm -rf`", t[1], "")
}
