package socket

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// address is our copy of a struct sockaddr.
type address []byte

const (
	maxAddress = 128 // sizeof(struct sockaddr_storage)
	minInet6   = 24  // without the scope
)

func readAddress(c *filter.Call, at uint64, size int) (address, error) {
	if size < 0 || size > maxAddress {
		return nil, unix.EINVAL
	}
	a := make(address, size)
	if err := c.Read(at, a); err != nil {
		return nil, err
	}
	if size < 2 || a.family() == unix.AF_INET && size < unix.SizeofSockaddrInet4 || a.family() == unix.AF_INET6 && size < minInet6 {
		return nil, unix.EINVAL
	}
	return a, nil
}

// Destination reads a caller's address: an IP address, or else a UNIX one as a path
// or @name. Neither is set for any other.
func Destination(c *filter.Call, at uint64, size int) (ip netip.AddrPort, local string) {
	a, _ := readAddress(c, at, size)
	if a.isIP() {
		return netip.AddrPortFrom(a.ip().Addr().Unmap().WithZone(""), a.ip().Port()), ""
	}
	local, abstract := a.unixName()
	if !abstract && strings.HasPrefix(local, "@") {
		local = "./" + local
	}
	return ip, local
}

func (a address) family() int {
	if len(a) < 2 {
		return unix.AF_UNSPEC
	}
	return int(binary.NativeEndian.Uint16(a))
}

func (a address) isIP() bool { return a.family() == unix.AF_INET || a.family() == unix.AF_INET6 }

// ip is an IP address as it was written, mapped or not.
func (a address) ip() netip.AddrPort {
	port := binary.BigEndian.Uint16(a[2:])
	if a.family() == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[4:])), port)
	}
	addr := netip.AddrFrom16([16]byte(a[8:]))
	if len(a) >= unix.SizeofSockaddrInet6 && addr.IsLinkLocalUnicast() {
		addr = addr.WithZone(strconv.Itoa(int(binary.NativeEndian.Uint32(a[minInet6:]))))
	}
	return netip.AddrPortFrom(addr, port)
}

// reached is where a connection to a arrives, with IPv4 unmapped.
func (a address) reached() netip.AddrPort {
	ip := a.ip()
	return netip.AddrPortFrom(spec.Reached(ip.Addr()).WithZone(ip.Addr().Zone()), ip.Port())
}

// in spells an address as a socket of that domain takes it.
func in(domain int, ip netip.AddrPort) netip.AddrPort {
	if domain == unix.AF_INET6 && ip.Addr().Is4() {
		return netip.AddrPortFrom(netip.AddrFrom16(ip.Addr().As16()), ip.Port())
	}
	return ip
}

func ipAddress(domain int, ip netip.AddrPort) address {
	addr := in(domain, ip).Addr()
	a := binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, uint16(domain)), ip.Port())
	if domain == unix.AF_INET {
		return append(append(a, addr.AsSlice()...), make([]byte, 8)...)
	}
	zone, _ := strconv.ParseUint(addr.Zone(), 10, 32)
	return binary.NativeEndian.AppendUint32(append(append(a, 0, 0, 0, 0), addr.AsSlice()...), uint32(zone))
}

func pathAddress(path string) address {
	return append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), path...)
}

// unixName is a path, or an abstract name with @ for its opening zero byte.
func (a address) unixName() (name string, abstract bool) {
	if a.family() != unix.AF_UNIX || len(a) == 2 {
		return "", false
	}
	if a[2] == 0 {
		return "@" + string(a[3:]), true
	}
	path, _, _ := bytes.Cut(a[2:], []byte{0})
	return string(path), false
}

// call makes connect or bind with this address.
func (a address) call(trap uintptr, fd int) error {
	if _, _, errno := unix.Syscall(trap, uintptr(fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a))); errno != 0 {
		return errno
	}
	return nil
}

func (a address) send(fd int, datagram []byte) error {
	_, _, errno := unix.Syscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(datagram))), uintptr(len(datagram)),
		unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)))
	if errno != 0 {
		return errno
	}
	return nil
}

// ipOf is a peer's address, in the form that reached returns.
func ipOf(peer unix.Sockaddr) netip.AddrPort {
	switch a := peer.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		addr := netip.AddrFrom16(a.Addr).Unmap()
		if addr.IsLinkLocalUnicast() {
			addr = addr.WithZone(strconv.Itoa(int(a.ZoneId)))
		}
		return netip.AddrPortFrom(addr, uint16(a.Port))
	}
	return netip.AddrPort{}
}

func localAddress(fd int) address { return askAddress(unix.SYS_GETSOCKNAME, fd) }

// askAddress makes getsockname or getpeername.
func askAddress(trap uintptr, fd int) address {
	a, size := make(address, maxAddress), uint32(maxAddress)
	if _, _, errno := unix.RawSyscall(trap, uintptr(fd), uintptr(unsafe.Pointer(&a[0])), uintptr(unsafe.Pointer(&size))); errno != 0 {
		return nil
	}
	return a[:size]
}

// writeSized stores a value for a call that takes a buffer and a pointer to its size.
func writeSized(c *filter.Call, at, sizeAt uint64, value []byte) error {
	var room int32
	if err := c.Read(sizeAt, filter.Bytes(&room)); err != nil {
		return err
	}
	if room < 0 {
		return unix.EINVAL
	}
	if err := c.Write(at, value[:min(len(value), int(room))]); err != nil {
		return err
	}
	size := int32(len(value))
	return c.Write(sizeAt, filter.Bytes(&size))
}

func loopback(four bool) netip.Addr {
	if four {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// deny refuses a destination, naming it as a rule would.
func deny(p spec.Proto, to netip.AddrPort) filter.Reply {
	return filter.Deny(unix.EACCES, p.String()+"://"+netip.AddrPortFrom(spec.Reached(to.Addr()), to.Port()).String())
}
