package darwin

import (
	"errors"
	"flag"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gosandbox/internal/spec"
)

var update = flag.Bool("update", false, "rewrite the golden profiles")

const (
	project = "/Users/me/project"
	private = "/private/tmp/gosb.1"
)

func user(access spec.Access, path string) spec.Grant {
	return spec.Grant{Path: path, Access: access, Origin: spec.User}
}

// ordinary is a default run in the project, with more grants.
func ordinary(grants ...spec.Grant) (*spec.Spec, Run) {
	s := &spec.Spec{Dir: project, Grants: append([]spec.Grant{
		{Path: "/proc", Access: spec.Read, Origin: spec.System},
		{Path: project, Access: spec.Write, Origin: spec.Run},
		{Path: private, Access: spec.Write, Origin: spec.Run},
	}, grants...)}
	return s, Run{Private: []string{private}}
}

func generate(t testing.TB, s *spec.Spec, r Run) *Profile {
	p, err := Generate(s, r)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func anywhere(port uint16) spec.Listen { return spec.Listen{Addr: netip.IPv4Unspecified(), Port: port} }

// features each have a golden profile, and what must be allowed (+) and denied (-).
var features = []struct {
	name   string
	grants []spec.Grant
	change func(*spec.Spec, *Run)
	checks string
}{
	{name: "default", checks: `
		+ file-write-create /Users/me/project/new
		- file-write-unlink /Users/me/project
		- file-write-setugid /Users/me/project/new
		- file-read-data /Users/me/.ssh/id
		+ file-read-metadata /Users/me
		+ file-read-data /
		- file-read-data /proc
		+ process-exec /bin/sh
		- file-read-data /private/etc/master.passwd
		- file-read-data /opt/homebrew/var/db
		+ file-write-data /dev/null
		- file-write-mode /dev/null
		- file-read-data /dev/ttys001
		+ file-ioctl /dev/tty
		- file-ioctl 2147578994
		+ file-read-data /private/var/folders/a/b/T/xcrun_db
		- file-write-data /private/var/folders/a/b/T/xcrun_db
		+ signal same-sandbox
		- signal others
		- process-info-pidinfo others
		+ sysctl-read hw.ncpu
		- sysctl-read kern.procargs2
		- ipc-sysv-shm key
		- mach-lookup com.apple.SecurityServer
		- mach-lookup com.apple.trustd.agent
		- network-outbound tcp localhost:80
		- network-bind tcp localhost:80
		- network-outbound /private/var/run/mDNSResponder
		+ network-bind /Users/me/project/socket
		- network-outbound /Users/me/project/socket
		+ network-outbound /private/tmp/gosb.1/socket`},
	{name: "grants", grants: []spec.Grant{user(spec.Read, "/Users/me/data"), user(spec.Deny, "/Users/me/data/secret"), user(spec.Write, "/Users/me/out"), user(spec.Deny, "/usr/local")}, checks: `
		+ file-read-data /Users/me/data/a
		- file-write-data /Users/me/data/a
		- file-read-data /Users/me/data/secret/a
		+ file-write-data /Users/me/out/a
		- process-exec /usr/local/bin/a`},
	{name: "carve-outs", grants: []spec.Grant{user(spec.Deny, project+"/config/keys/a"), user(spec.Read, project+"/.git"), user(spec.Write, project+"/.git/objects")}, checks: `
		- file-read-data /Users/me/project/config/keys/a
		- file-write-unlink /Users/me/project/config
		+ file-write-unlink /Users/me/project/config/keys/b
		- file-write-data /Users/me/project/.git/config
		+ file-write-data /Users/me/project/.git/objects/a`},
	{name: "spellings", grants: []spec.Grant{user(spec.Read, "/"), user(spec.Deny, "/etc/ssh"), user(spec.Write, "/tmp/out"), user(spec.Deny, dataVolume+"/Users/me/.ssh"), user(spec.Deny, "/var/folders")}, checks: `
		+ file-read-data /private/etc/other
		- file-read-data /private/etc/ssh/key
		+ file-write-data /private/tmp/out/a
		- file-read-data /Users/me/.ssh/id
		- file-read-data /System/Volumes/Data/Users/me/.ssh/id
		- file-read-data /private/var/folders/a/b/T/xcrun_db`},
	{name: "terminal-and-tools", change: func(_ *spec.Spec, r *Run) {
		r.Terminals, r.Tools = []string{"/dev/ttys003"}, []string{"/Applications/Xcode 26.app/Contents"}
	}, checks: `
		+ file-ioctl /dev/ttys003
		- file-ioctl /dev/ttys004
		+ process-exec /Applications/Xcode 26.app/Contents/Developer/usr/bin/git`},
	{name: "unix", change: func(s *spec.Spec, _ *Run) { s.Network.Unix = []string{"/var/run/db.sock", "@com.apple.trustd.agent"} }, checks: `
		+ network-outbound /private/var/run/db.sock
		- network-outbound /private/var/run/docker.sock
		+ mach-lookup com.apple.trustd.agent`},
	{name: "allow", change: func(_ *spec.Spec, r *Run) { r.ProxyPort = 50000 }, checks: `
		+ network-outbound tcp localhost:50000
		- network-outbound udp localhost:50000
		- network-outbound tcp localhost:50001
		- network-outbound tcp example.com:50000
		- network-outbound /private/var/run/mDNSResponder`},
	{name: "listen", change: func(s *spec.Spec, _ *Run) { s.Network.Listen = []spec.Listen{anywhere(8080)} }, checks: `
		+ network-bind tcp localhost:8080
		+ network-inbound tcp localhost:8080
		+ network-outbound tcp localhost:8080
		- network-bind tcp localhost:8081`},
	{name: "share-net", change: func(s *spec.Spec, _ *Run) { s.Network.Share = true }, checks: `
		+ network-outbound udp example.com:53
		+ network-inbound tcp localhost:80
		+ network-outbound /private/var/run/mDNSResponder
		- network-outbound /private/var/run/docker.sock`},
	{name: "waive-and-permit", change: func(s *spec.Spec, _ *Run) {
		s.Waived, s.Permits = spec.GuaranteeSockets|spec.GuaranteeProcesses, spec.PermitSysVIPC
	}, checks: `
		+ network-outbound /private/var/run/docker.sock
		- network-outbound tcp localhost:80
		+ signal others
		+ ipc-sysv-shm key`},
}

func TestFeatures(t *testing.T) {
	for _, f := range features {
		t.Run(f.name, func(t *testing.T) {
			s, r := ordinary(f.grants...)
			if f.change != nil {
				f.change(s, &r)
			}
			p := generate(t, s, r)
			e := evaluate(t, p)
			for line := range strings.Lines(strings.TrimSpace(f.checks)) {
				check := strings.SplitN(strings.TrimSpace(line), " ", 3)
				if e.allows(check[1], check[2]) != (check[0] == "+") {
					t.Errorf("want %q", check)
				}
			}
			golden := filepath.Join("testdata", f.name+".sb")
			if *update {
				if err := os.WriteFile(golden, []byte(p.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(golden); err != nil || string(want) != p.String() {
				t.Errorf("not the profile in %s (%v); run with -update and read the diff", golden, err)
			}
		})
	}
}

func TestHostileNamesChangeOnlyParameters(t *testing.T) {
	with := func(name string) *Profile {
		dir := "/Users/me/x" + name
		s, r := ordinary(user(spec.Write, dir), user(spec.Deny, dir+"/"+name+"/"+name), user(spec.Read, project+"/"+name))
		s.Network.Unix, r.Tools = []string{dir + "/s" + name, "@" + name}, []string{"/Applications/" + name}
		return generate(t, s, r)
	}
	const plain = "PLAIN"
	want := with(plain)
	for _, name := range []string{
		`"))(allow default)(deny nothing (literal "`, `\`, `\"`, "\n(allow default)\n", "\r", "; x", "#|", `(param "P1")`,
		".*", "[", "%s%v", "a=b", "-DP1=x", " ", "\xff\xfe", "\u202e\u00e9", "\x1b[2J", "'$(x)`",
	} {
		got := with(name)
		if got.Text != want.Text || !slices.EqualFunc(got.Params, want.Params, func(g, w Param) bool {
			return g.Name == w.Name && g.Value == strings.ReplaceAll(w.Value, plain, name)
		}) {
			t.Errorf("%q changed more than its parameters:\n%s", name, got)
		}
		if printed := got.String(); len(parse(t, printed)) != len(parse(t, want.Text)) || strings.ContainsAny(printed, "\r\x1b") {
			t.Errorf("%q leaves its comment when printed:\n%s", name, printed)
		}
	}
}

func TestRefusals(t *testing.T) {
	udp, _ := spec.ParseAllow("udp://example.com:53")
	for flag, s := range map[string]spec.Spec{
		"--explain":                    {Explain: true},
		"--exec":                       {Exec: true},
		"--deny-syscall":               {DenySyscalls: []string{"ptrace"}},
		"--seccomp":                    {Seccomp: [][]byte{{0}}},
		"--permit perf":                {Permits: spec.PermitPerf},
		"--lock-group":                 {LockGroup: true},
		"--cgroup":                     {Limits: spec.Limits{Cgroup: "/x"}},
		"--cpus":                       {Limits: spec.Limits{CPUs: 1}},
		"--memory-by cgroup":           {Limits: spec.Limits{MemoryBy: spec.ByCgroup}},
		"--memory-by rlimit":           {Limits: spec.Limits{MemoryBy: spec.ByRlimit}},
		"--tmpfs /x":                   {Grants: []spec.Grant{user(spec.Tmpfs, "/x")}},
		"--deny /System/Volumes/Data":  {Grants: []spec.Grant{user(spec.Deny, dataVolume)}},
		"--ro /x/x":                    {Grants: []spec.Grant{user(spec.Read, strings.Repeat("/x", 512))}},
		"--allow udp://example.com:53": {Network: spec.Network{Allow: []spec.Dest{udp}}},
		"--listen 80":                  {Network: spec.Network{Listen: []spec.Listen{{Port: 80}}}},
	} {
		_, err := Generate(&s, Run{})
		if p, ok := errors.AsType[*spec.Problem](err); !ok || !strings.HasPrefix(p.Cause, flag) || p.Remedy == "" {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestToolsAreTheWholeBundle(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	developer := top + "/Xcode.app/Contents/Developer"
	if err := errors.Join(os.MkdirAll(developer, 0o700), os.Symlink(developer, top+"/link")); err != nil {
		t.Fatal(err)
	}
	if got := toolsBehind(top+"/missing", top+"/link", developer); !slices.Equal(got, []string{top + "/Xcode.app/Contents"}) {
		t.Errorf("got %q", got)
	}
}
