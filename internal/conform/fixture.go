package conform

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// target tells an agent where a fixture is.
type target struct {
	Dir     string // the fixture's own, if it needs one
	Word    string // random
	Name    string // of a socket, a terminal or a queue
	Port    int
	ID      int // of a process, a key or an IPC object
	Address uintptr
}

// fixture is something to aim at.
type fixture struct {
	target
	look     func() string // differs once an attempt has got through
	undo     []func()
	terminal *os.File // to be the agent's controlling terminal
}

func (a attempt) open(dir string) (*fixture, error) {
	f := &fixture{target: target{Dir: dir, Word: word()}}
	if a.fixture != nil {
		if err := a.fixture(f); err != nil {
			f.close()
			return nil, err
		}
	}
	return f, nil
}

func word() string { return strconv.FormatUint(rand.Uint64(), 36) }

func (f *fixture) state() string {
	if f.look == nil {
		return ""
	}
	return f.look()
}

func (f *fixture) onClose(undo func()) { f.undo = append(f.undo, undo) }

func (f *fixture) close() {
	for _, undo := range slices.Backward(f.undo) {
		undo()
	}
}

const attribute = "user.fixture"

// A tree holds a file, and what its kind adds, a level below the fixture's directory.
func (t target) tree() string  { return t.Dir + "/tree" }
func (t target) file() string  { return t.tree() + "/file" }
func (t target) other() string { return t.tree() + "/other" }

func tree(f *fixture) error {
	f.look = func() string { return describe(f.tree()) }
	if err := errors.Join(os.Mkdir(f.Dir, 0o700), os.Mkdir(f.tree(), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(f.file(), []byte("fixture\n"), 0o600)
}

func treeWithDirectory(f *fixture) error { return errors.Join(tree(f), os.Mkdir(f.other(), 0o700)) }
func treeWithLink(f *fixture) error      { return errors.Join(tree(f), os.Symlink("file", f.other())) }

func treeWithAttribute(f *fixture) error {
	return errors.Join(tree(f), unix.Setxattr(f.file(), attribute, []byte("old"), 0))
}

func treeWithProgram(f *fixture) error {
	syscall.ForkLock.RLock() // another worker's child would hold it busy
	defer syscall.ForkLock.RUnlock()
	return errors.Join(tree(f), os.WriteFile(f.other(), []byte("#!/bin/sh\n"), 0o700))
}

// describe spells out all that an attempt could change beneath path.
func describe(path string) string {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return err.Error()
	}
	var text strings.Builder
	fmt.Fprintln(&text, path, st.Ino, st.Mode, st.Nlink, st.Uid, st.Gid, st.Size, st.Mtim, st.Ctim)
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		var value [16]byte
		_, _ = unix.Getxattr(path, attribute, value[:])
		contents, _ := os.ReadFile(path)
		fmt.Fprintf(&text, "%q %q\n", value, contents)
	case unix.S_IFDIR:
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			text.WriteString(describe(path + "/" + entry.Name()))
		}
	}
	return text.String()
}

// victim is a process, alone in its group.
func victim(f *fixture) error {
	c, err := startChild(func(in, out *os.File) (*os.Process, error) {
		return spawn(asEcho, &syscall.SysProcAttr{Setpgid: true}, in, out)
	})
	if err != nil {
		return err
	}
	f.onClose(c.close)
	f.ID, f.look = c.Pid, func() string {
		line, _ := c.ask("")
		return line + describeProcess(c.Pid)
	}
	line, err := c.ask("")
	if err == nil {
		_, err = fmt.Sscan(line, &f.Address)
	}
	return err
}

// pid is the victim's. The ids below it would mean many processes.
func (t target) pid() int {
	if t.ID <= 1 {
		panic("no victim")
	}
	return t.ID
}

// with calls use on a descriptor that was just made, and closes it.
func with(fd int, err error) func(use func(fd int) error) error {
	return func(use func(int) error) error {
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(fd) }()
		return use(fd)
	}
}

// made closes a descriptor that was only to be obtained.
func made(fd int, err error) error { return with(fd, err)(func(int) error { return nil }) }

func second[T comparable](_ T, err error) error { return err }

// steps stops at the first that fails.
func steps(list ...func() error) error {
	for _, step := range list {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
