package scratch

import (
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
)

// maxObjects bounds the names of shared memory and semaphores at one time.
const maxObjects = 4096

// SharedMemory stands in for /dev/shm. Each name is a memfd, so nothing is on
// the host to be seen, or to be left behind.
type SharedMemory struct {
	mu      sync.Mutex
	objects map[string]int
}

func (m *SharedMemory) open(name string, flags int, mode uint32) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, exists := m.objects[name]
	switch {
	case exists && flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
		return -1, unix.EEXIST
	case exists:
		return reopen(object, flags)
	case flags&unix.O_CREAT == 0:
		return -1, unix.ENOENT
	}
	object, err := unix.MemfdCreate("shm", unix.MFD_CLOEXEC)
	if err == nil {
		err = m.add(name, object)
	}
	if err != nil {
		return -1, err
	}
	// The mode applies to later opens, not to the one that creates.
	defer func() { _ = unix.Fchmod(object, mode) }()
	return reopen(object, flags)
}

func reopen(fd, flags int) (int, error) {
	return unix.Open(beneath.File{FD: fd}.Link(), flags&(keptFlags|unix.O_TRUNC)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
}

// add takes over object.
func (m *SharedMemory) add(name string, object int) (err error) {
	switch {
	case len(name) > unix.NAME_MAX:
		err = unix.ENAMETOOLONG
	case len(m.objects) == maxObjects:
		err = unix.ENOSPC
	case m.objects == nil:
		m.objects = map[string]int{name: object}
	default:
		m.objects[name] = object
	}
	if err != nil {
		_ = unix.Close(object)
	}
	return err
}

func (m *SharedMemory) link(name, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, exists := m.objects[name]
	if !exists {
		return unix.ENOENT
	}
	if _, taken := m.objects[newName]; taken {
		return unix.EEXIST
	}
	object, err := unix.FcntlInt(uintptr(object), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return m.add(newName, object)
}

func (m *SharedMemory) unlink(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, exists := m.objects[name]
	if !exists {
		return unix.ENOENT
	}
	delete(m.objects, name)
	return unix.Close(object)
}

// Each calls f with the descriptor behind every name, which is good during f.
func (m *SharedMemory) Each(f func(fd int)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, object := range m.objects {
		f(object)
	}
}

// Close drops all that the command left.
func (p *Private) Close() {
	p.Memory.mu.Lock()
	defer p.Memory.mu.Unlock()
	for name, object := range p.Memory.objects {
		_ = unix.Close(object)
		delete(p.Memory.objects, name)
	}
	p.Terminals.forget(func(*unix.Stat_t) bool { return true })
}
