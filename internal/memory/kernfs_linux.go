package memory

import (
	"bytes"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// The files of /proc and of cgroups are read with bare system calls, because
// package os would register each one with the poller.

// readFile returns nil for a file that is gone or unreadable.
func readFile(path string) []byte {
	fd, err := open(path, 0)
	if err != nil {
		return nil
	}
	defer closeFD(fd)
	return readFD(fd)
}

func open(path string, flags int) (int, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|flags, 0)
	if err == unix.EMFILE || err == unix.ENFILE {
		shortages.Add(1)
	}
	return fd, err
}

// readFD reads an open file from its start, which also rearms its notification.
func readFD(fd int) []byte {
	var text []byte
	for {
		if len(text) == cap(text) {
			text = slices.Grow(text, 2048)
		}
		n, err := unix.Pread(fd, text[len(text):cap(text)], int64(len(text)))
		if err != nil {
			return nil
		}
		if n == 0 {
			return text
		}
		text = text[:len(text)+n]
	}
}

func writeFile(path, text string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer closeFD(fd)
		_, err = unix.Write(fd, []byte(text))
	}
	if err != nil {
		return fmt.Errorf("writing %q to %q: %w", text, path, err)
	}
	return nil
}

// listDir returns the names that it could read.
func listDir(path string) (names []string) {
	fd, err := open(path, unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer closeFD(fd)
	var buf [4096]byte
	for {
		n, err := unix.ReadDirent(fd, buf[:])
		if err != nil || n == 0 {
			return names
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// leadingNumber reads the digits that follow any blanks.
func leadingNumber(text []byte) (n int64) {
	for _, c := range bytes.TrimLeft(text, " \t") {
		if c < '0' || c > '9' {
			break
		}
		n = n*10 + int64(c-'0')
	}
	return n
}

// field is the number on the line that starts with key, or zero.
func field(text []byte, key string) int64 {
	for line := range bytes.Lines(text) {
		if value, ok := bytes.CutPrefix(line, []byte(key)); ok {
			return leadingNumber(value)
		}
	}
	return 0
}

// sumKiB adds fields that count kibibytes, and returns bytes.
func sumKiB(text []byte, keys ...string) (sum int64) {
	for _, key := range keys {
		sum += field(text, key) << 10
	}
	return sum
}
