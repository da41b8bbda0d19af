package explain

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"gosandbox/internal/explain"
	"gosandbox/test/rig"
)

func TestReportAndEvents(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		for _, name := range []string{"data/1", "data/2", "data/3", "alone"} {
			b.Write(b.Outside+"/"+name, "")
		}
		r := b.Sh(`gosandbox run --explain --status-fd 1 -- sh -c "cat $O/data/1 $O/data/2 $O/data/3 $O/data/1 $O/absent $O/alone 2>/dev/null; exit 3"`)
		want := strings.ReplaceAll(`gosandbox: denied:
  read $O/data/1 and 2 more (cat, 4 times)
      --ro $O/data
  read $O/alone (cat, once)
      --ro $O/alone
gosandbox: to allow, add: --ro $O/data --ro $O/alone
`, "$O", b.Outside)
		if r.Status != 3 || r.Stderr != want {
			b.Errorf("status %d, stderr:\n%s\nwant:\n%s", r.Status, r.Stderr, want)
		}
		wantEvents := []explain.Event{
			{Event: "denied", Kind: "read", Item: b.Outside + "/data/1", Items: 3, Program: "cat", Count: 4, Flag: "--ro " + b.Outside + "/data"},
			{Event: "denied", Kind: "read", Item: b.Outside + "/alone", Items: 1, Program: "cat", Count: 1, Flag: "--ro " + b.Outside + "/alone"},
		}
		if got := events(b, r.Stdout); !slices.Equal(got, wantEvents) {
			b.Errorf("events: %+v", got)
		}
	})
}

func TestReplacingAGrantedFile(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		c := b.Write(b.Outside+"/c", "a\n")
		r := b.Sh(`gosandbox run --explain --rw $O/c -- sed -i s/a/b/ $O/c`).Want(4, "", "grant the directory", "add: --rw "+b.Outside+"\n")
		if b.Read(c) != "a\n" {
			b.Error("the file was changed")
		}
		b.Sh(`gosandbox run --rw $O/c `+pasted(r)+` -- sed -i s/a/b/ $O/c && cat $O/c`).Want(0, "b\n")
	})
}

func TestHomeAndCredentialsAreNotHandedOut(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		for _, name := range []string{"1", "2", "3", ".ssh/id_test", "tool/1", "tool/2", "tool/3", "tool/.npmrc"} {
			b.Write(b.Home+"/"+name, "")
		}
		r := b.Sh(`gosandbox run --explain -- sh -c "cd $HOME; cat 1 2 3 .ssh/id_test tool/1 tool/2 tool/3; ls . /; touch new"`).Want(1, "",
			"--ro "+b.Home+"/.ssh/id_test  # careful: this opens a credential store", "all of your home directory", "all of the root directory")
		if want := strings.ReplaceAll("--ro ~/1 --ro ~/2 --ro ~/3 --ro ~/tool/1 --ro ~/tool/2 --ro ~/tool/3", "~", b.Home); pasted(r) != want {
			b.Error(r.Stderr)
		}
		b.Sh(`gosandbox run --explain -- ls ~/tool`).Want(2, "", "credential store, "+b.Home+"/tool/.npmrc")
	})
}

func TestOwnRulesAreNamed(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		port := b.ServeTCP()
		r := b.Sh(`gosandbox run --explain --allow 127.0.0.1:`+port+` --block 127.0.0.1 -- bash -c 'cat </dev/tcp/127.0.0.1/`+port+`'`).
			Want(1, "", "your own rule refuses it: --block 127.0.0.1")
		silent(b, r, "to allow")
		b.Sh(`gosandbox run --explain --ro . -- touch new`).Want(1, "", "your own rule refuses it: --ro "+b.Dir)
		b.Sh(`gosandbox run --explain --lock-group -- sh -c 'setsid true; exit $?'`).Want(1, "", "syscall setsid (setsid, once)", "--lock-group")

		b.NeedNamespaces()
		b.Write(".env", "")
		b.Write("hidden/file", "")
		b.Write("kept/file", "")
		r = b.Sh(`gosandbox run --explain --deny .env --deny hidden --ro kept -- sh -c 'cat .env hidden/file kept/file; rm kept/file'`).Want(1, "",
			"refuses it: --deny "+b.Path(".env"), "refuses it: --deny "+b.Path("hidden"), "remove "+b.Path("kept/file"), "refuses it: --ro "+b.Path("kept"))
		silent(b, r, "to allow")
	})
}

func TestCallThatNoFlagAllows(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces() // or the host refuses the call before we can
		b.Sh(`gosandbox run --explain -- unshare -U true`).Want(1, "", "syscall unshare (unshare, once)", "no flag allows it")
	})
}

func TestOrdinaryProgramsAreQuiet(t *testing.T) {
	rig.Need(t, "python3")
	rig.Each(t, func(b *rig.Box) {
		b.Write("work.py", `import os, socket, subprocess, tempfile, threading
thread = threading.Thread(target=subprocess.run, args=(["sh", "-c", "cp -a work.py copy; id >/dev/stdout"],), kwargs={"stdout": subprocess.PIPE})
thread.start(); thread.join()
for family, address in (socket.AF_UNIX, tempfile.mktemp()), (socket.AF_UNIX, "\0" + os.getcwd()), (socket.AF_INET, ("127.0.0.1", 0)):
    server = socket.socket(family); server.bind(address); server.listen()
    socket.socket(family).connect(server.getsockname())
os.close(os.open("/dev/shm/own", os.O_RDWR | os.O_CREAT | os.O_EXCL)) if os.getenv("SHM") else os.openpty()
`)
		b.Sh(`gosandbox run --explain -e SHM=1 -- python3 -I work.py`).Want(0, "", "nothing was denied")
		b.Sh(`gosandbox learn -o p.toml -- python3 -I work.py && grep -cv '^#' p.toml`).Want(1, "0\n", "wrote")
	})
}

func TestColourOnlyOnATerminal(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		file := b.Write(b.Outside+"/\x1b]0;title\a", "")
		for variable, coloured := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false} {
			master, terminal, err := pty.Open()
			b.Must(err)
			cmd := b.Command("gosandbox", "run", "--explain", "--status-fd", "2", rig.Program("attempt"), "open", file, "0")
			cmd.Stderr, cmd.Env = terminal, append(slices.Clone(b.Env), variable)
			b.Start(cmd)().Want(13, "")
			b.Must(terminal.Close())
			shown, _ := io.ReadAll(master) // which ends in EIO
			b.Must(master.Close())
			if text := string(shown); strings.Contains(text, "\x1b[32m--ro") != coloured || strings.Contains(text, "\x1b]") || !strings.Contains(text, `\033]0;title\007`) {
				b.Errorf("%s: %q", variable, text)
			}
		}
	})
}

func TestCalls(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		one, two := b.Write(b.Outside+"/one", ""), b.Write(b.Outside+"/two", "")
		r := b.Sh(`gosandbox call-hold -- sh -c "gosandbox call-join --explain cat $O/one; gosandbox call-join cat $O/two"`).Want(1, "", "add to the call: --ro "+one+"\n")
		silent(b, r, "--ro "+two)
		r = b.Sh(`gosandbox call-hold --explain -- sh -c "gosandbox call-join cat $O/one; gosandbox call-join cat $O/two"`).Want(1, "", "add: --ro "+one+" --ro "+two+"\n")
		if strings.Count(r.Stderr, "gosandbox: denied") != 1 {
			b.Error(r.Stderr)
		}
		b.Sh(`gosandbox run -- gosandbox run --explain true`).Want(125, "", "--explain cannot be used inside a sandbox")
		b.Sh(`gosandbox run --explain -- gosandbox run cat $O/one`).Want(1, "", "--ro "+one)
	})
}

func TestPipelinesWithEveryFeature(t *testing.T) {
	rig.Need(t, "dash")
	count := "300"
	if testing.Short() {
		count = "20"
	}
	t.Parallel()
	b := rig.New(t, os.Geteuid())
	b.Sh(`set -o pipefail; gosandbox run --explain --allow example.test --listen 8080 --memory 1G --pids 200 --cpu-time 1h --timeout 1h --max-output 1M `+
		`--max-file-size 1M --status-fd 3 3>/dev/null 2>stderr -- dash -c 'for i in $(seq `+count+`); do echo $i | cat | cat; : >out; done' | wc -l; cat stderr`).
		Want(0, count+"\ngosandbox: nothing was denied\n")
}
