package spec

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
)

func TestNarrow(t *testing.T) {
	f := newFixture(t, "proj/sub/", "bin/pre*=\x00", "out/p.toml=[narrow]\nro='.'\nrw='book'\nblock='*'\npids=5")
	call := f.parse("-p @/out/p.toml --allow *.a.test --memory 1G --max-file-size 1M --pass-fd 7 --explain")
	f.make("proj/book/")
	joiner := Caller{Dir: f.at("@/out"), Env: f.caller.Env}
	before, _ := json.Marshal(call)
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			m, err := call.Narrow(f.args(fmt.Sprintf("--deny ../proj/sub --allow x.a.test -e N=%d pre", i)), joiner)
			if err != nil {
				t.Error(err)
				return
			}
			f.access(m, "ro:proj rw:proj/book deny:proj/sub deny:out ro:bin/pre")
			if !m.LockGroup || !m.Network.NamesOnly || m.Explain || m.PassFDs != nil || m.Dir != joiner.Dir || len(m.Network.Block) != 1 ||
				m.Limits != (Limits{Pids: 5, MaxFileSize: 1 << 20}) || m.Env.Vars[0].Value != fmt.Sprint(i) {
				t.Errorf("member: %+v", m)
			}
		})
	}
	group.Wait()
	if after, _ := json.Marshal(call); string(before) != string(after) {
		t.Error("Narrow changed the call")
	}
}

func TestNarrowRefusesMore(t *testing.T) {
	f := newFixture(t, "proj/secret/", "proj/tmp/d/", "home/s", "out/p.toml=\n[narrow]\nrw='@/home'")
	call := f.parse("--ro @/out --deny secret --tmpfs tmp --allow a.test --listen 8000 --unix @x --permit perf --waive limits --memory 1G --home @/h")
	for _, flags := range []string{
		"--rw @/out", "--ro @/home", "--use @/home", "--ro secret", "--ro tmp/d", "--allow b.test", "--allow a.test:22", "--listen 8001", "--unix @y",
		"--share-net", "--broker @/home/s", "--permit sysv-ipc", "--waive network", "--memory 2G", "--home @/out", "--cgroup @/out",
	} {
		_, err := call.Narrow(f.args(flags+" true"), f.caller)
		f.refused(flags, err, "more than the call has")
	}
	same := "--ro @/out --rw . --rw /dev/stdout --allow a.test:443 --listen 8000 --unix @x --permit perf --waive limits --memory 1G --timeout 1s --home @/h true"
	if _, err := call.Narrow(f.args(same), f.caller); err != nil {
		t.Error(err)
	}
	_, err := f.try("-p @/out/p.toml")
	f.refused("[narrow]", err, "@/out/p.toml:3: rw: @/home is more than the call has")
}

func TestNarrowSharedNetwork(t *testing.T) {
	f := newFixture(t)
	for _, open := range []string{"--share-net", "--waive network --allow b.test"} {
		call := f.parse(open)
		for flags, share := range map[string]bool{"": true, "--block *": false, "--allow a.test": false} {
			if m, err := call.Narrow(f.args(flags+" true"), f.caller); err != nil || m.Network.Share != share || !share && m.Waived != 0 {
				t.Errorf("%s, then %s: %+v, %v", open, flags, m, err)
			}
		}
		_, err := call.Narrow(f.args("--block a.test true"), f.caller)
		f.refused("one block", err, "--block would do nothing")
	}
}

func TestJoinHandle(t *testing.T) {
	f := newFixture(t)
	c := Caller{Env: []string{CallVar + "=inherited"}}
	handle, fds, err := JoinHandle(f.args("--pass-fd 9:3 --status-fd 4 --pass-fd 4 --ro absent true"), c)
	if handle != "inherited" || !slices.Equal(fds, []int{4, 9}) || err != nil {
		t.Errorf("got %q, %v, %v", handle, fds, err)
	}
	if handle, _, err = JoinHandle(f.args("--call given true"), c); handle != "given" || err != nil {
		t.Errorf("got %q, %v", handle, err)
	}
	for line, want := range map[string]string{"": "no command", "--exec true": "does not take --exec", "--pids x true": "whole number"} {
		_, _, err := JoinHandle(f.args(line), c)
		f.refused(line, err, want)
	}
}
