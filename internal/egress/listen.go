package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// brokerSocket is a listening socket and its file.
type brokerSocket struct {
	listener *net.UnixListener
	path     string
	file     fs.FileInfo
}

func listenAt(path string, mode os.FileMode) (*brokerSocket, error) {
	s := &brokerSocket{path: path}
	if err := s.listen(mode); err != nil {
		return nil, &spec.Problem{
			Cause:  fmt.Sprintf("cannot listen at %q: %v", path, errors.Join(err, s.remove())),
			Remedy: "give --socket a short, unused path in a directory that you can write to",
		}
	}
	return s, nil
}

func (s *brokerSocket) listen(mode os.FileMode) error {
	addr, err := unixAddr(s.path)
	if err != nil {
		return err
	}
	if err := removeStale(s.path); err != nil {
		return err
	}
	fd, err := newSocket(unix.AF_UNIX, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	socket := os.NewFile(uintptr(fd), s.path)
	defer func() { _ = socket.Close() }()
	if err := unix.Bind(fd, addr); err != nil {
		return err
	}
	if s.file, err = os.Lstat(s.path); err != nil {
		return err
	}
	// Nobody can connect before listen, so the mode is in place in time.
	if err := os.Chmod(s.path, mode); err != nil {
		return err
	}
	if err := unix.Listen(fd, maxClientsPerUID); err != nil {
		return err
	}
	listener, err := net.FileListener(socket)
	s.listener, _ = listener.(*net.UnixListener)
	return err
}

// removeStale removes the socket of a broker that was killed, and nothing else.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil // bind says what is wrong, if anything
	}
	if info.Mode().Type() != fs.ModeSocket {
		return errors.New("it exists and is not a socket")
	}
	c, err := connectTo(path)
	switch {
	case err == nil:
		return errors.Join(errors.New("another server is listening there"), c.close())
	case errors.Is(err, unix.ECONNREFUSED):
		return os.Remove(path)
	}
	return err
}

func (s *brokerSocket) close() error { return errors.Join(s.remove(), s.listener.Close()) }

// remove leaves alone a file that has since taken the socket's place.
func (s *brokerSocket) remove() error {
	if now, err := os.Lstat(s.path); err != nil || !os.SameFile(now, s.file) {
		return nil
	}
	return os.Remove(s.path)
}
