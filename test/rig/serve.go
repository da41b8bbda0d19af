package rig

import (
	"io"
	"net"
	"os"
	"strconv"
)

// ServeTCP greets whoever connects to a loopback port, until the test ends.
func (b *Box) ServeTCP() (port string) {
	b.Helper()
	return strconv.Itoa(b.serve("tcp", "127.0.0.1:0").(*net.TCPAddr).Port)
}

// ServeUnix does the same on a socket that every user may reach. An abstract
// one starts with @.
func (b *Box) ServeUnix(address string) {
	b.Helper()
	if b.serve("unix", address); address[0] != '@' {
		b.Must(os.Chmod(address, 0o777))
	}
}

func (b *Box) serve(network, address string) net.Addr {
	b.Helper()
	l, err := net.Listen(network, address)
	b.Must(err)
	b.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _ = io.WriteString(conn, "hello\n")
			_ = conn.Close()
		}
	}()
	return l.Addr()
}
