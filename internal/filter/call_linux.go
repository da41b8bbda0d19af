package filter

import (
	"bytes"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is a trapped system call. Its caller waits, and only a fatal signal
// ends that wait, though before a kernel fix of 2025 any can discard the reply.
type Call struct {
	Tid   int
	Name  Name // empty for a call that we do not know
	Class Class
	Args  [6]uint64

	id       uint64
	data     data
	listener *Listener
	tasks    *taskCache
}

func (c *Call) receive() bool {
	var n struct {
		id         uint64
		tid, flags uint32
		data       data
	}
	if err := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); err != nil {
		return false
	}
	c.id, c.Tid, c.data = n.id, int(n.tid), n.data
	c.Args = *(*[6]uint64)(unsafe.Pointer(&n.data[offsetArgs/4]))
	c.Class = classify(&c.data)
	if nr := c.Number(); n.data[OffsetArch/4] == nativeArch && nr < uintptr(len(names)) {
		c.Name = names[nr]
	}
	return true
}

// Number is the call's number.
func (c *Call) Number() uintptr { return uintptr(c.data[OffsetNumber]) }

// Int is argument i as the kernel reads an int.
func (c *Call) Int(i int) int { return int(int32(c.Args[i])) }

// Check fails if the caller is gone. Its id may then be another process's, so
// check after reading from it and before acting on what was read.
func (c *Call) Check() error {
	for {
		if err := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err != unix.EINTR {
			return err
		}
	}
}

// Proc is the path of an entry in the calling thread's /proc directory.
func (c *Call) Proc(entry string) string { return "/proc/" + strconv.Itoa(c.Tid) + "/" + entry }

// Read copies the caller's memory at address into buf. A caller that is not
// dumpable cannot be read, which gives EPERM.
func (c *Call) Read(address uint64, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
	n, err := unix.ProcessVMReadv(c.Tid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buf)}}, 0)
	if err == nil && n < len(buf) {
		return unix.EFAULT
	}
	return err
}

// Path copies a string of the caller's, as the kernel would a path.
func (c *Call) Path(address uint64) (string, error) {
	// Reads stop at multiples of the chunk's size, so none crosses into a
	// page that the string does not reach.
	var chunk [512]byte
	var path []byte
	for len(path) < unix.PathMax {
		part := chunk[address%uint64(len(chunk)):]
		part = part[:min(len(part), unix.PathMax-len(path))]
		if err := c.Read(address, part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(path) + string(part[:end]), nil
		}
		path = append(path, part...)
		address += uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}

// Write copies buf into the caller's memory at address. Like a debugger, and unlike
// the call that it stands for, it can write to a private page that is read-only.
func (c *Call) Write(address uint64, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	// A descriptor stays with the process; its id might not.
	mem, err := unix.Open(c.Proc("mem"), unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(mem) }()
	if err := c.Check(); err != nil {
		return err
	}
	if n, _ := unix.Pwrite(mem, buf, int64(address)); n != len(buf) {
		return unix.EFAULT
	}
	return nil
}

// Bytes is the memory of a value, for Read and Write.
func Bytes[T comparable](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}
