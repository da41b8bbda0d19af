package network

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

// The world's addresses, all on its loopback device.
const (
	goodIP    = "203.0.113.10"
	goodIP6   = "2001:db8::10"
	otherIP   = "203.0.113.66"
	listedIP  = "203.0.113.20" // in the hosts file
	privateIP = "10.0.0.5"
)

// worldVar names a directory for shared fixtures, and says that we are in the world.
const worldVar = "GOSANDBOX_TEST_WORLD"

var world = os.Getenv(worldVar)

// noWorld is why the tests could not enter it.
var noWorld error

// needWorld comes first in every test, to keep it off the host's network.
func needWorld(t *testing.T) {
	t.Helper()
	if noWorld != nil {
		rig.Lacks(t, fmt.Sprint("a network and a mount namespace: ", noWorld))
	}
}

func TestMain(m *testing.M) {
	if world == "" {
		var status int
		if status, noWorld = enterWorld(); noWorld != nil {
			status = m.Run() // for each test to say what it lacks
		}
		os.Exit(status)
	}
	if err := errors.Join(raiseLoopback(), addIPv4(), addIPv6(), replaceEtc(), serveNames(), serveWeb()); err != nil {
		fmt.Println("cannot furnish the namespace:", err)
		os.Exit(1)
	}
	_ = flag.Set("test.parallel", "8") // many of the tests only wait
	rig.Main(m, hosts.InDocker, "gosandbox/test/network/netclient")
}

// enterWorld runs the tests again in namespaces of their own.
func enterWorld() (status int, err error) {
	dir, err := os.MkdirTemp("/tmp", "world")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		err = os.Chmod(dir, 0o755)
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), worldVar+"="+dir), os.Stdout, os.Stderr
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
	}
	if cmd.SysProcAttr = attr; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, err
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), nil
}

// configure makes an ioctl that sets up a device.
func configure(request uint, device *unix.Ifreq) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlIfreq(fd, request, device), unix.Close(fd))
}

func raiseLoopback() error {
	up, _ := unix.NewIfreq("lo")
	up.SetUint16(unix.IFF_UP)
	return configure(unix.SIOCSIFFLAGS, up)
}

func addIPv4() (err error) {
	for i, ip := range []string{goodIP, otherIP, listedIP, privateIP} {
		alias, _ := unix.NewIfreq(fmt.Sprint("lo:", i))
		err = errors.Join(err, alias.SetInet4Addr(net.ParseIP(ip).To4()), configure(unix.SIOCSIFADDR, alias))
		err = errors.Join(err, alias.SetInet4Addr(net.IPv4bcast.To4()), configure(unix.SIOCSIFNETMASK, alias))
	}
	return err
}

func addIPv6() error {
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request := struct {
		addr           [16]byte
		prefix, device uint32
	}{netip.MustParseAddr(goodIP6).As16(), 128, 1}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCSIFADDR, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	return nil
}

// replaceEtc covers /etc with a copy made of binds, but for the files that say
// how names resolve. resolv.conf leads out of /etc, as under systemd.
func replaceEtc() error {
	etc := world + "/etc"
	entries, err := os.ReadDir("/etc")
	err = errors.Join(err, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), os.Mkdir(etc, 0o755))
	if err == nil {
		err = unix.Mount("tmpfs", etc, "tmpfs", 0, "mode=755")
	}
	if err != nil {
		return err
	}
	err = errors.Join(
		os.WriteFile(etc+"/hosts", []byte("127.0.0.1 localhost\n::1 localhost\n"+listedIP+" listed.good.test\n"), 0o644),
		os.WriteFile(etc+"/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files dns\n"), 0o644),
		os.Symlink(world+"/resolv.conf", etc+"/resolv.conf"),
		useResolver(firstResolver),
	)
	for _, entry := range entries {
		from, to := filepath.Join("/etc", entry.Name()), filepath.Join(etc, entry.Name())
		if _, missing := os.Lstat(to); missing == nil {
			continue
		}
		switch target, notLink := os.Readlink(from); {
		case notLink == nil:
			err = errors.Join(err, os.Symlink(target, to))
			continue
		case entry.IsDir():
			err = errors.Join(err, os.Mkdir(to, 0o755))
		default:
			err = errors.Join(err, os.WriteFile(to, nil, 0o644))
		}
		err = errors.Join(err, unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""))
	}
	return errors.Join(err, unix.Mount(etc, "/etc", "", unix.MS_MOVE, ""))
}

// useResolver replaces resolv.conf by rename.
func useResolver(ip string) error {
	text := "nameserver " + ip + "\nsearch good.test\n"
	return errors.Join(os.WriteFile(world+"/resolv.new", []byte(text), 0o644), os.Rename(world+"/resolv.new", world+"/resolv.conf"))
}
