package darwin

import "gosandbox/internal/spec"

// entry is rules that are the same in every profile that has them.
type entry struct{ reason, rules string }

// base is what every command may do, apart from the paths of systemPaths.
var base = []entry{
	{"A command starts others, and may signal and inspect only those",
		`(allow process-fork)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))`},
	{"Following a link, and realpath, stat each name on the way; as on Linux, stat is not hidden",
		`(allow file-read-metadata)`},
	{"Facts about the machine, by name: kern.procargs2 would show other processes' environments",
		`(allow sysctl-read
  (sysctl-name-prefix "hw.")
  (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfiles" "kern.maxfilesperproc" "kern.maxproc" "kern.ngroups"
    "kern.osproductversion" "kern.osrelease" "kern.ostype" "kern.osvariant_status" "kern.osversion"
    "kern.secure_kernel" "kern.tcsm_available" "kern.tcsm_enable" "kern.usrstack64" "kern.version"
    "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))`},
	{"Java and V8 ask these questions by writing",
		`(allow sysctl-write (sysctl-name "kern.grade_cputype" "kern.tcsm_enable"))`},
	{"The names of users and groups, and where the user's cache directories are",
		`(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper"))`},
	{"The C library logs, and listens for changes of time zone",
		`(allow mach-lookup
  (global-name "com.apple.logd")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center"))
(allow ipc-posix-shm-read* (ipc-posix-name "apple.shm.notification_center"))`},
	{"Python's multiprocessing",
		`(allow ipc-posix-sem)
(allow ipc-posix-shm* (ipc-posix-name-prefix "/psm_"))`},
	{"New pseudo-terminals, but not the user's others",
		`(allow pseudo-tty)
(allow file-read* file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))`},
	{"The cache of the git, cc and make shims; read-only, since it says what they run outside too",
		`(allow file-read* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db$"))`},
	{"Making a UNIX socket reaches nothing; binding and connecting are judged by path",
		`(allow system-socket (socket-domain AF_UNIX))`},
}

// closing comes last, so that no grant overrides it.
var closing = []entry{
	{"No program starts without reading /, and gosandbox lists the descriptors to close",
		`(allow file-read* (literal "/") (literal "/dev/fd"))`},
	{"No set-uid or set-gid file is made, anywhere",
		`(deny file-write-setugid)`},
	{"F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a read-only descriptor",
		`(deny system-fcntl (fcntl-command 80 110))`},
	{"TIOCSTI types into a terminal; macOS 14 does not know it by name",
		`(deny file-ioctl (ioctl-command 2147578994))`},
}

// sharedNetwork names addresses, since a rule with no filter would open every
// UNIX socket too.
var sharedNetwork = []entry{
	{"The whole IP network",
		`(allow network-outbound (remote ip "*:*"))
(allow network-bind network-inbound (local ip "*:*"))`},
	{"Name look-ups, and the interfaces and routes that they consult",
		`(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow sysctl-read (sysctl-name-prefix "net.routetable."))
(allow mach-lookup
  (global-name "com.apple.dnssd.service")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd"))`},
	{"Certificates are verified by a service, which may fetch what they name",
		`(allow mach-lookup (global-name "com.apple.trustd") (global-name "com.apple.trustd.agent"))`},
}

// systemPaths are the default grants, spelt as the kernel sees them. A user's
// deny above one removes it. None may hold a secret, so /System, /Library,
// /private/etc and Homebrew's etc and var are never granted whole.
var systemPaths = []struct {
	access spec.Access
	paths  string
	reason string
}{
	{spec.Read, "/bin /sbin /usr/bin /usr/sbin /usr/lib /usr/libexec /usr/share", "programs, libraries and their data"},
	{spec.Read, "/System/Library /Library/Apple", "frameworks, and Rosetta"},
	{spec.Read, "/System/Cryptexes /System/Volumes/Preboot/Cryptexes /private/var/db/dyld", "the dynamic loader's cache"},
	{spec.Read, "/private/var/select /private/var/db/xcode_select_link", "which shell /bin/sh is, and which developer tools"},
	{spec.Read, "/Library/Developer/CommandLineTools /Library/Preferences/com.apple.dt.Xcode.plist", "the tools behind the shims, and that their licence was accepted"},
	{spec.Read, "/Library/Frameworks /Library/Java/JavaVirtualMachines /nix/store", "runtimes from their makers' installers, and from Nix"},
	{spec.Read, "/opt/homebrew/bin /opt/homebrew/sbin /opt/homebrew/lib /opt/homebrew/include /opt/homebrew/share /opt/homebrew/opt /opt/homebrew/Cellar /opt/homebrew/Frameworks", "Homebrew on Apple silicon"},
	{spec.Read, "/usr/local/bin /usr/local/sbin /usr/local/lib /usr/local/include /usr/local/share /usr/local/opt /usr/local/Cellar /usr/local/Frameworks /usr/local/go", "Homebrew on Intel, and local installs"},
	{spec.Read, "/opt/homebrew/etc/ca-certificates /opt/homebrew/etc/openssl@3/openssl.cnf /opt/homebrew/etc/gitconfig /usr/local/etc/ca-certificates /usr/local/etc/openssl@3/openssl.cnf /usr/local/etc/gitconfig", "Homebrew's certificates and settings"},
	{spec.Read, "/private/etc/passwd /private/etc/group", "the names of users and groups"},
	{spec.Read, "/private/etc/hosts /private/etc/services /private/etc/protocols /private/var/run/resolv.conf", "the names of hosts and ports"},
	{spec.Read, "/private/etc/ssl/cert.pem /private/etc/ssl/certs /private/etc/ssl/openssl.cnf", "public certificates and TLS settings"},
	{spec.Read, "/private/etc/localtime /private/var/db/timezone", "the time zone"},
	{spec.Read, "/private/etc/profile /private/etc/bashrc /private/etc/zshenv /private/etc/zprofile /private/etc/zshrc /private/etc/paths /private/etc/paths.d", "shells"},
	{spec.Read, "/private/etc/gitconfig /private/etc/gitattributes /private/etc/apache2/mime.types", "git and Python stop if they cannot read these"},
	{spec.Read, "/dev/autofs_nowait", "the C library opens it so as not to wait for a mount"},
	{spec.Device, "/dev/null /dev/zero /dev/random /dev/urandom", "devices that hold nothing"},
	{spec.Device, "/dev/tty /dev/ptmx /dev/fd", "the command's own terminal and descriptors, and new terminals"},
}
