package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// race connects while another thread turns the address into an allowed port, a
// forbidden port or a forbidden UNIX socket, and the descriptor into a TCP or a
// UNIX socket. It prints how many connects began, and how many were refused.
func race(rounds, allowed, forbidden int, path string) error {
	// The addresses differ in their first eight bytes only.
	var address struct {
		head atomic.Uint64
		tail [56]byte
	}
	local := append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), path...)
	copy(address.tail[:], local[8:])
	inet := func(port int) uint64 {
		head := binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, unix.AF_INET), uint16(port))
		return binary.NativeEndian.Uint64(append(head, 127, 0, 0, 1))
	}
	heads := [...]uint64{inet(allowed), inet(forbidden), binary.NativeEndian.Uint64(local)}
	const tcpSlot, unixSlot, slot = 100, 101, 102
	renew := func(slot, domain int) error {
		fd, err := unix.Socket(domain, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return err
		}
		return errors.Join(unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}), unix.Dup3(fd, slot, 0), unix.Close(fd))
	}
	turn := func(i int) {
		address.head.Store(heads[i%len(heads)])
		_ = unix.Dup3(tcpSlot+i%2, slot, 0)
	}
	go func() {
		for i := 0; ; i++ {
			turn(i)
		}
	}()
	var begun, refused int
	for i := range rounds {
		if err := errors.Join(renew(tcpSlot, unix.AF_INET), renew(unixSlot, unix.AF_UNIX)); err != nil {
			return err
		}
		turn(i) // so that every pairing comes up, even on one processor
		switch _, _, errno := unix.Syscall(unix.SYS_CONNECT, slot, uintptr(unsafe.Pointer(&address)), unsafe.Sizeof(address)); errno {
		case 0, unix.EINPROGRESS:
			begun++
		case unix.EACCES:
			refused++
		}
	}
	fmt.Println(begun, refused)
	return nil
}
