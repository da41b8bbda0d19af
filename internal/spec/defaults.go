package spec

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// linuxDefaults is what every command on Linux may use. Nothing here is looked
// at before the launch, which skips what is missing. Each path costs a launch a
// few microseconds, and none may hold a secret, even for root.
var linuxDefaults = []struct {
	access Access
	paths  string
	reason string
}{
	{Read, "/usr", "programs, libraries and their data"},
	{Read, "/bin /sbin /lib /lib32 /lib64", "the same, where /usr is not merged"},
	{Read, "/nix/store /gnu/store", "the same, on Nix and Guix"},
	{Read, "/proc", "ps, sanitizers and language runtimes"},
	{Read, "/sys/devices/system/cpu /sys/devices/system/node /sys/kernel/mm /sys/fs/cgroup", "runtimes size their threads and heaps by these"},
	{Read, "/etc/ld.so.cache /etc/ld.so.preload /etc/ld-musl-x86_64.path /etc/ld-musl-aarch64.path", "the dynamic loader"},
	{Read, "/etc/passwd /etc/group /etc/nsswitch.conf", "the names of users and groups"},
	{Read, "/etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols /run/systemd/resolve", "the names of hosts and ports"},
	{Read, "/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/gnutls", "public certificates and TLS settings, but not the private keys beside them"},
	{Read, "/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/crypto-policies", "the same, on Fedora"},
	{Read, "/etc/localtime /etc/timezone /etc/locale.alias", "the time zone and the locale"},
	{Read, "/etc/os-release /etc/lsb-release /etc/debian_version /etc/redhat-release /etc/alpine-release /etc/arch-release", "installers ask which system this is"},
	{Read, "/etc/profile /etc/bash.bashrc /etc/bashrc /etc/inputrc /etc/terminfo /etc/vim", "shells, terminals and editors"},
	{Read, "/etc/gitconfig /etc/gitattributes", "git stops if it cannot read these"},
	{Read, "/etc/mime.types /etc/magic /etc/fonts", "file types and fonts"},
	{Read, "/etc/java /etc/java-8-openjdk /etc/java-11-openjdk /etc/java-17-openjdk /etc/java-21-openjdk /etc/java-25-openjdk", "Java does not start without its security settings"},
	{Device, "/dev/null /dev/zero /dev/full /dev/random /dev/urandom", "devices that hold nothing"},
	{Device, "/dev/tty /dev/ptmx", "the command's own terminal, and new ones"},
}

// systemGrants is empty on macOS, where the Seatbelt base does this job.
func systemGrants() []Grant {
	if runtime.GOOS != "linux" {
		return nil
	}
	grants := make([]Grant, 0, 96)
	for _, row := range linuxDefaults {
		for path := range strings.SplitSeq(row.paths, " ") {
			grants = append(grants, Grant{path, row.access, System})
		}
	}
	return grants
}

// Defaults is the system's grants that the spec opens with. Nothing changes them
// in place while it is resolved.
func (s *Spec) Defaults() []Grant {
	if end := slices.IndexFunc(s.Grants, func(g Grant) bool { return g.Origin != System }); end >= 0 {
		return s.Grants[:end]
	}
	return s.Grants
}

func (b *builder) grantDefault(path string, access Access) {
	if path != "" {
		b.Grants = append(b.Grants, Grant{path, access, Run})
	}
}

func (b *builder) grantRunDefaults() {
	b.grantDefault(b.Home, Write)
	if self, err := os.Executable(); err == nil { // without /proc, only nesting is lost
		b.grantDefault(b.paths.canonical(self), Read)
	}
	if b.NoCwd {
		return
	}
	what := b.tooWide(b.Dir)
	if what == "" {
		b.grantDefault(b.Dir, Write)
	} else if !slices.ContainsFunc(b.Grants, func(g Grant) bool { return g.Origin != System && Within(b.Dir, g.Path) }) {
		flag := "--rw ."
		if b.Dir != b.caller.Dir {
			flag = "--rw " + Quote(b.Dir)
		}
		b.Notes = append(b.Notes, "the working directory "+Quote(b.Dir)+" is "+what+", so it is not granted; "+flag+" grants it")
	}
}

// tooWide says why a directory is never granted unasked, or returns "".
func (b *builder) tooWide(dir string) string {
	switch dir {
	case "/":
		return "the root directory"
	case "/etc", "/dev", "/proc", "/sys", "/run", "/var", "/boot", "/usr", "/private/etc", "/private/var":
		return "a system directory"
	case "/root", "/home", "/Users": // whatever HOME says
		return "a place for home directories"
	case "/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/tmp", b.paths.canonical(b.caller.Getenv("TMPDIR")):
		return "the shared temporary directory"
	}
	switch home := b.paths.canonical(b.caller.Getenv("HOME")); {
	case home == dir:
		return "your home directory"
	case Within(home, dir):
		return "above your home directory"
	}
	return ""
}
