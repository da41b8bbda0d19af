package explain

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

// FuzzStartedBy checks that a file names only a starter that is written in it.
func FuzzStartedBy(f *testing.F) {
	path := filepath.Join(f.TempDir(), "program")
	startedBy := func(t testing.TB, content []byte) (next, role string) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return StartedBy(path)
	}
	// One segment at 64, an interpreter's, of 8 bytes at 120.
	elf := append(make([]byte, 120), "/lib/ld\x00"...)
	copy(elf, "\x7fELF\x02")
	for at, value := range map[int]uint16{32: 64, 56: 1, 64: 3, 72: 120, 96: 8} {
		binary.LittleEndian.PutUint16(elf[at:], value)
	}
	if next, role := startedBy(f, elf); next != "/lib/ld" || role != "loader" {
		f.Fatalf("the seed's %s is %q", role, next)
	}
	f.Add(elf)
	f.Add([]byte("#! /bin/sh -e\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		next, role := startedBy(t, content)
		if !bytes.Contains(content, []byte(next)) || (role == "interpreter") != bytes.HasPrefix(content, []byte("#!")) {
			t.Errorf("the %s is %q", role, next)
		}
	})
}
