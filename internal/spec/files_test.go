package spec

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// show lists the grants that lie in the fixture.
func (f *fixture) show(grants []Grant) (shown []string) {
	for _, g := range grants {
		if name, ok := strings.CutPrefix(g.Path, f.root+"/"); ok {
			shown = append(shown, g.Access.String()+":"+name)
		}
	}
	return shown
}

func (f *fixture) files(s *Spec, private ...Grant) Files {
	f.Helper()
	s.Grants = append(s.Grants, private...)
	files, err := s.Files()
	if err != nil {
		f.Fatal(err)
	}
	return files
}

func TestFiles(t *testing.T) {
	f := newFixture(t, "proj/.git/hooks/open/", "proj/.env", "proj/run*=\x00", "out/a/secret/open/", "out/a/b", "out/c", "out/link->a/secret")
	for _, c := range []struct{ flags, rules, mounts string }{
		{"./run", "ro:proj/run rw:proj", ""},
		{"--rw @/out --ro @/out", "ro:out rw:proj", ""},
		{"--use .git --ro @/out", "ro:out ro:proj/.git rw:proj", ""},
		{"--deny @/out", "rw:proj", ""},
		{"--ro @/out --deny @/out/a/secret", "list:out list:out/a ro:out/a/b ro:out/c rw:proj", ""},
		{"--ro @/out --deny @/out/a --rw @/out/a/secret/open", "list:out ro:out/c rw:out/a/secret/open rw:proj", ""},
		{"--deny .env", "rw:proj", "deny:proj/.env"},
		{"--deny .env --ro .git --waive carve-outs", "rw:proj", ""},
		{"--ro .git/hooks", "ro:proj/.git/hooks rw:proj", "ro:proj/.git/hooks"},
		{"--rw .git --deny .git/hooks/open", "rw:proj rw:proj/.git", "deny:proj/.git/hooks/open"},
		{"--deny .git --ro .git/hooks/open", "ro:proj/.git/hooks/open rw:proj", "deny:proj/.git ro:proj/.git/hooks/open"},
		{"--ro .git --rw .git/hooks/open", "ro:proj/.git rw:proj rw:proj/.git/hooks/open", "ro:proj/.git rw:proj/.git/hooks/open"},
		{"--tmpfs @/out -C @/out/a", "rw:out/a", "tmpfs:out rw:out/a"},
	} {
		files := f.files(f.parse(c.flags))
		rules, mounts := strings.Join(slices.Sorted(slices.Values(f.show(files.Rules))), " "), strings.Join(f.show(files.Mounts), " ")
		if rules != c.rules || mounts != c.mounts {
			t.Errorf("%s:\n got %s | %s\nwant %s | %s", c.flags, rules, mounts, c.rules, c.mounts)
		}
	}
	files := f.files(f.parse("--tmpfs @/out"), Grant{f.at("@/out/a"), Write, Run})
	if got := strings.Join(f.show(files.Mounts), " "); got != "tmpfs:out rw:out/a" {
		t.Errorf("a private directory under a tmpfs: %s", got)
	}
}

func TestDenyHoldsAgainstLinkedSystemPath(t *testing.T) {
	f := newFixture(t, "usr/bin/x", "usr/bin/y", "bin->usr/bin", "etc/a", "etc/peek->../usr/bin/x")
	s := &Spec{Grants: []Grant{
		{f.at("@/usr"), Read, System}, {f.at("@/bin"), Read, System}, {f.at("@/etc/a"), Read, System}, {f.at("@/etc/peek"), Read, System},
		{f.at("@/usr/bin/x"), Deny, User}, {f.at("@/etc"), Deny, User},
	}}
	if got := strings.Join(f.show(f.files(s).Rules), " "); got != "list:usr/bin ro:usr/bin/y list:usr" {
		t.Errorf("got %s", got)
	}
}

func TestSystemDefaults(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the table is Linux's")
	}
	f := newFixture(t)
	f.access(f.parse(""), "ro:/usr/bin/env ro:/etc/passwd device:/dev/null deny:/etc/shadow deny:/etc/ssl/private deny:/etc/pki/tls/private deny:/dev/pts/0")
	f.access(f.parse("--rw /dev/null --ro /dev --deny /dev/tty"), "device:/dev/null device:/dev/zero deny:/dev/tty")
	if files := f.files(f.parse("--rw /")); len(files.Mounts) != 0 {
		t.Errorf("a default carved out %v", files.Mounts)
	}
}

// kernelAccess is what Landlock's union of rules leaves of a file that is seen
// through the deepest mount.
func kernelAccess(files Files, file string) (access Access) {
	seen := Write
	for _, m := range files.Mounts {
		if Within(file, m.Path) {
			seen = m.Access
		}
	}
	for _, r := range files.Rules {
		if Within(file, r.Path) && r.Access != List {
			access = max(access, r.Access)
		}
	}
	if seen == Tmpfs {
		return Tmpfs
	}
	return min(access, seen)
}

func TestFilesGiveTheDeepestRule(t *testing.T) {
	f := newFixture(t)
	dirs := []string{"out"}
	for i := 0; len(dirs) < 15; i++ {
		dirs = append(dirs, dirs[i]+"/a", dirs[i]+"/b")
	}
	for _, dir := range dirs {
		f.make(dir + "/file")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		s := &Spec{}
		for range 1 + random.IntN(7) {
			s.Grants = append(s.Grants, Grant{join(f.root, dirs[random.IntN(len(dirs))]), []Access{Deny, Read, Read, Write, Write, Tmpfs}[random.IntN(6)], User})
		}
		files, index := f.files(s), s.Index()
		for _, dir := range dirs {
			file := join(f.root, dir+"/file")
			var want Grant
			for _, g := range s.Grants {
				if Within(file, g.Path) && len(g.Path) >= len(want.Path) {
					want = g
				}
			}
			got := kernelAccess(files, file)
			hidden := want.Access == Deny && got == Tmpfs // the host's file is not there at all
			if got != want.Access && !hidden || index.Access(file) != want.Access {
				t.Fatalf("%v: %s is %v, indexed as %v, want %v", f.show(s.Grants), dir, got, index.Access(file), want.Access)
			}
		}
	}
}
