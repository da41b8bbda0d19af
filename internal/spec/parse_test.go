package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestFlagForms(t *testing.T) {
	f := newFixture(t)
	s, err := Parse(ModeRun, []string{"--memory=1.5G", "--timeout", "90", "-eA", "-e", "B=$x=y", "--lock-group", "--pass-fd=5:3", "sh", "--ro", "", "--"}, f.caller)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{s.Limits, s.Env.Vars, s.LockGroup, s.PassFDs, s.Command, s.StatusFD}
	want := []any{
		Limits{Memory: 3 << 29, Timeout: 90 * time.Second},
		[]EnvVar{{Op: EnvPass, Name: "A"}, {Op: EnvSet, Name: "B", Value: "$x=y"}},
		true, []PassFD{{5, 3}}, []string{"sh", "--ro", "", "--"}, -1,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := f.try("--ro nowhere -h"); !errors.Is(err, ErrHelp) {
		t.Errorf("-h gave %v", err)
	}
}

func TestBadFlags(t *testing.T) {
	f := newFixture(t, "proj/file", "proj/loop->loop")
	for line, want := range map[string]string{
		"--memroy 1G":                   "did you mean --memory?",
		"-exec":                         "did you mean --exec?",
		"--ro":                          "--ro needs a value",
		"--ro -- true":                  "--ro needs a value",
		"--ro=":                         "--ro: the value is empty",
		"--rw absent":                   "--rw: @/proj/absent: no such file or directory | create it first, or use --rw-try",
		"--ro-try loop":                 "too many levels",
		"--tmpfs file":                  "is not a directory",
		"-C file":                       "is not a directory",
		"--home file":                   "is not a directory",
		"--memory 0":                    "is not a size",
		"--memory 1e9":                  "is not a size",
		"--timeout -1s":                 "is not a positive duration",
		"--cpus NaN":                    "is not a number of CPUs",
		"--pass-fd 3:5 --pass-fd 4:5":   "cannot both become 5",
		"--permit prf":                  "did you mean perf?",
		"--waive files":                 "files cannot be waived",
		"-e =x":                         "is not the name of a variable",
		"--socket s":                    "probe does not take --socket",
		"--waive network --block a.b":   "--waive network opens the whole network, so --block would do nothing",
		"--share-net --allow a.test":    "--allow would do nothing",
		"--exec --timeout 1s":           "--timeout needs a supervisor",
		"--exec --allow a.test":         "--allow without --broker needs a supervisor",
		"--dry-run=seatbelts --explain": "did you mean seatbelt?",
	} {
		_, err := f.try(line)
		f.refused(line, err, want)
	}
	for mode, want := range map[Mode]string{ModeRun: "no command", ModeLearn: "add -o FILE", ModeBroker: "add --socket"} {
		_, err := Parse(mode, nil, f.caller)
		f.refused(mode.String(), err, want)
	}
}

func TestSubcommands(t *testing.T) {
	f := newFixture(t, "out/p.toml=ro='absent'\nallow='a.test'")
	hold, err := Parse(ModeHold, []string{"/bin/cat"}, f.caller)
	if err != nil || hold.Program.Path != "/bin/cat" || slices.ContainsFunc(hold.Grants, func(g Grant) bool { return strings.HasSuffix(g.Path, "/cat") }) {
		t.Errorf("the driver must be found, and not granted: %+v, %v", hold, err)
	}
	broker, err := Parse(ModeBroker, f.args("--socket @/s --allow-uid 7 -p @/out/p.toml"), Caller{})
	if err != nil || len(broker.Network.Allow) != 1 || !reflect.DeepEqual(broker.Sub, Sub{Socket: f.at("@/s"), AllowUIDs: []int{7}}) {
		t.Errorf("broker: %+v, %v", broker, err)
	}
	if s := f.parse("--exec --waive limits"); s.Waived.String() != "teardown, limits" {
		t.Errorf("waived %v", s.Waived)
	}
}

func TestWorkingDirectory(t *testing.T) {
	f := newFixture(t, "here->proj")
	f.caller.Dir = f.at("@/here")
	f.access(f.parse(""), "rw:proj deny:out deny:home")
	f.access(f.parse("--no-cwd"), "deny:proj")
	f.access(f.parse("--ro ."), "ro:proj")
	f.access(f.parse("-C ../out --ro ."), "ro:proj rw:out")
	for _, dir := range []string{"/", "/tmp", f.root, f.root + "/home"} {
		f.caller.Dir = dir
		s := f.parse("")
		if len(s.Notes) != 1 || !strings.Contains(s.Notes[0], "--rw .") || s.Index().Access(s.Dir) != Deny {
			t.Errorf("in %s: notes %q", dir, s.Notes)
		}
		if s = f.parse("--rw ."); len(s.Notes) != 0 || s.Index().Access(s.Dir) != Write {
			t.Errorf("in %s with --rw .: notes %q", dir, s.Notes)
		}
	}
	f.caller.Dir = ""
	_, err := f.try("")
	f.refused("no directory", err, "no longer exists")
	f.access(f.parse("-C @/proj"), "rw:proj")
}

func TestPlantedLinks(t *testing.T) {
	f := newFixture(t, "proj/real/sub/", "proj/.env", "out/d/", "home/away->../out",
		"proj/cfg->real", "proj/away->../out/d", "proj/peek->.env", "proj/deep->real/sub", "proj/dangling->../out/new")
	for line, want := range map[string]string{
		"--ro away":                              "leads out of the writable @/proj",
		"--rw-try away/..":                       "leads out",
		"--home dangling":                        "leads out",
		"--unix away":                            "leads out",
		"-C away --rw .":                         "leads out",
		"--ro @/home/away --rw @/home":           "leads out of the writable @/home",
		"--deny .env --ro peek":                  "leads into the protected @/proj/.env",
		"--ro cfg --rw deep":                     "leads into the protected @/proj/real",
		"--rw @/proj --ro real -C @/proj/deep":   "leads into the protected",
		"--home absent/../away --rw @/home/away": "not a directory",
	} {
		_, err := f.try(line)
		f.refused(line, err, want)
	}
	f.access(f.parse("--ro cfg"), "ro:proj/real rw:proj/other")
	f.access(f.parse("--ro deep/.."), "ro:proj/real rw:proj")
	f.access(f.parse("--ro @/home/away"), "ro:out")
	f.access(f.parse("--no-cwd --ro . --rw away"), "rw:out/d")
	f.access(f.parse("--ro @/out --deny away"), "ro:out deny:out/d")
}

func TestPipeNeedsNoGrant(t *testing.T) {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		t.Skip("no /proc")
	}
	f := newFixture(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	s := f.parse(fmt.Sprintf("--rw /dev/fd/%d", w.Fd()))
	if err := errors.Join(r.Close(), w.Close()); err != nil || len(s.rules(Write)) != 0 {
		t.Errorf("granted %q: %v", s.rules(Write), err)
	}
}

func TestProgram(t *testing.T) {
	f := newFixture(t, "bin/tool*=#!/usr/bin/env -S A=b lang -x\n", "bin/lang->../out/lang", "out/lang*=#!@/out/vm\n", "out/vm*=\x7fELF\x00",
		"bin/plain*=echo hi\n", "bin/data", "bin/true", "out/secret", "bin/thief*=#!/usr/bin/env @/out/secret\n", "bin/crlf*=#!/bin/sh\r\n")
	f.access(f.parse("tool"), "ro:bin/tool ro:out/lang ro:out/vm deny:bin/plain")
	f.access(f.parse("env -u X lang"), "ro:out/lang ro:out/vm deny:bin/tool")
	f.access(f.parse("thief"), "ro:bin/thief deny:out/secret")
	f.access(f.parse("-e PATH=../out vm"), "ro:out/vm")
	if got := f.short(fmt.Sprint(f.parse("plain a").Program)); got != "{/bin/sh [/bin/sh @/bin/plain a]}" {
		t.Errorf("a script with no #! runs as %s", got)
	}
	if got := f.parse("true").Program.Path; strings.HasPrefix(got, f.root) {
		t.Errorf("a file that is not executable hid the program: %s", got)
	}
	for line, status := range map[string]int{"absent": 127, "./absent": 127, "--clear-env tool": 127, "data": 126, "@/out": 126, "crlf": 126} {
		_, err := f.try(line)
		if p, ok := errors.AsType[*Problem](err); !ok || p.Status != status {
			t.Errorf("%s: %#v, want status %d", line, err, status)
		}
	}
}

func TestPrepare(t *testing.T) {
	f := newFixture(t)
	s := f.parse("--home @/out/a/b -p java")
	dirs := []string{s.Home, s.Cache, s.Cache + "/java"}
	for _, dir := range dirs {
		if _, err := os.Lstat(dir); !os.IsNotExist(err) {
			t.Errorf("Parse made %s: %v", dir, err)
		}
	}
	if err := s.Prepare(); err != nil {
		t.Fatal(err)
	}
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v", dir, info, err)
		}
	}
}

func TestJSONHoldsNoCallersValue(t *testing.T) {
	f := newFixture(t, "out/p.toml=env=['TOKEN', 'AUTH=Bearer $TOKEN']\nallow='*.a.test'\nlisten=8080\n[narrow]\nro='.'\nenv='N=$TOKEN'")
	f.setenv("TOKEN=hunter2")
	s := f.parse("-p @/out/p.toml true")
	pinned := *s
	pinned.Env = s.Env.Pin(f.caller.Env)
	data, err := json.Marshal(pinned)
	if err != nil || strings.Contains(string(data)+pinned.TOML(), "hunter2") {
		t.Fatalf("%v: %s\n%s", err, data, pinned.TOML())
	}
	var back Spec
	if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(&back, s) {
		t.Errorf("%v:\n got %+v\nwant %+v", err, back, s)
	}
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{"1": "1", "1024": "1K", "512m": "512M", "1.5GiB": "1536M", "2 GB": "2G", "1T": "1T", "10B": "10"} {
		if size, err := ParseSize(text); err != nil || FormatSize(size) != want {
			t.Errorf("%s is %s, %v; want %s", text, FormatSize(size), err, want)
		}
	}
	for text, want := range map[string]string{"/a/b": "/a/b", "": "''", "a b": "'a b'", "it's": `'it'\''s'`, "~": "'~'", "a\x1b\xff'": `$'a\033\377\047'`} {
		if got := Quote(text); got != want {
			t.Errorf("Quote(%q) is %s, want %s", text, got, want)
		}
	}
}

func TestOptionTable(t *testing.T) {
	var names, topics []string
	for _, o := range Options() {
		if slices.Contains(names, o.Name) || o.Help == "" || (o.Value == "") != (o.Kind == KindSwitch) || (o.set == nil) != (o.Kind == KindProfile) {
			t.Errorf("bad entry for %s", o.Name)
		}
		names, topics = append(names, o.Name), append(topics, o.Topic)
	}
	runs := slices.Compact(topics)
	if len(runs) != len(slices.Compact(slices.Sorted(slices.Values(runs)))) {
		t.Errorf("a topic is split: %q", runs)
	}
}

// FuzzFlags checks that any arguments give a spec or a printable Problem.
func FuzzFlags(f *testing.F) {
	for _, seed := range []string{"--ro\n.\n-eA=$b\ntrue", "--memory=1G\n--pass-fd\n3:4\n--allow\n*.a.test:1-9", "-C\n..\n--deny-try=x/../y\n--unix=@a"} {
		f.Add(seed)
	}
	fix := newFixture(f)
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, "\n")
		if flags, _, _ := scanFlags(ModeProbe, args); slices.ContainsFunc(flags, func(s setting) bool { return s.option.Kind == KindProfile }) {
			t.Skip("it would read a file outside the fixture")
		}
		_, err := Parse(ModeProbe, args, fix.caller)
		checkPrintable(t, err)
	})
}

func checkPrintable(t *testing.T, err error) {
	if p, ok := errors.AsType[*Problem](err); err != nil && (!ok || strings.ContainsFunc(p.Cause+p.Remedy, unprintable)) {
		t.Errorf("not a printable problem: %#v", err)
	}
}

func BenchmarkParse(b *testing.B) {
	f := newFixture(b)
	lines := map[string]string{"default": "", "python": "-p python", "agent": "-p agent"}
	var flags strings.Builder
	for i := 1; i <= 10000; i++ {
		f.make(fmt.Sprintf("out/%d", i))
		fmt.Fprintf(&flags, " --ro @/out/%d", i)
		if i == 1000 || i == 10000 {
			lines[fmt.Sprint(i, "-grants")] = flags.String()
		}
	}
	for name, line := range lines {
		args := f.args(line + " true")
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s, err := Parse(ModeRun, args, f.caller)
				if err == nil {
					_, err = s.Files()
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
