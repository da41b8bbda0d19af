package explain

import (
	"bytes"
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxStarters is how many files the kernel opens for one exec.
const MaxStarters = 6

// StartedBy is a script's interpreter or a 64-bit program's loader, and which of
// the two it is. It is "" for any other file.
func StartedBy(path string) (next, role string) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", ""
	}
	defer func() { _ = unix.Close(fd) }()
	head := make([]byte, 4096)
	_, _ = unix.Pread(fd, head, 0) // what is not read stays zero, and names nothing
	if line, ok := bytes.CutPrefix(head, []byte("#!")); ok {
		line = bytes.TrimLeft(line, " \t")
		end := bytes.IndexFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n\x00", r) })
		return string(line[:max(end, 0)]), "interpreter"
	}
	// debug/elf would cost every launch the initialisers of three decompressors.
	const segmentSize, interpreterSegment = 56, 3
	le := binary.LittleEndian
	at, count := le.Uint64(head[32:]), le.Uint16(head[56:])
	for ; bytes.HasPrefix(head, []byte("\x7fELF\x02")) && count > 0 && at < uint64(len(head)-segmentSize); at, count = at+segmentSize, count-1 {
		if segment := head[at:]; le.Uint32(segment) == interpreterSegment {
			name := make([]byte, min(le.Uint64(segment[32:]), unix.PathMax))
			_, _ = unix.Pread(fd, name, int64(le.Uint64(segment[8:])))
			return unix.ByteSliceToString(name), "loader"
		}
	}
	return "", ""
}
