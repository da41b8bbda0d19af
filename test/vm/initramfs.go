//go:build vm

package vm

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"syscall"
)

// initramfs is a cpio archive in the "newc" format.
type initramfs struct {
	bytes.Buffer
	dirs map[string]bool
}

// add puts in an executable file, after the directories that lead to it.
func (a *initramfs) add(name string, content []byte) {
	a.addDir(path.Dir(name))
	a.entry(name, syscall.S_IFREG|0o755, content)
}

func (a *initramfs) addDir(name string) {
	if name != "/" && !a.dirs[name] {
		a.addDir(path.Dir(name))
		a.dirs[name] = true
		a.entry(name, syscall.S_IFDIR|0o755, nil)
	}
}

func (a *initramfs) finish() []byte {
	a.entry("TRAILER!!!", 0, nil)
	return a.Bytes()
}

func (a *initramfs) entry(name string, mode int, content []byte) {
	name = strings.TrimPrefix(name, "/") + "\x00"
	a.WriteString("070701")
	// inode, mode, uid, gid, links, time, size, two devices, name size, checksum
	for _, field := range []int{0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0} {
		fmt.Fprintf(&a.Buffer, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name), content} {
		a.Write(part)
		a.Write(make([]byte, -a.Len()&3))
	}
}
