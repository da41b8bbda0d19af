package proxy

import (
	"net"
	"sync"
)

// limited is a listener that keeps to as many open connections as it has slots.
// x/net's would hide CloseWrite, which a tunnel needs.
type limited struct {
	*net.TCPListener
	slots  chan struct{}
	closed <-chan struct{}
}

func (l *limited) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	free := sync.OnceFunc(func() { <-l.slots })
	conn, err := l.AcceptTCP()
	if err != nil {
		free()
		return nil, err
	}
	return &client{conn, free}, nil
}

type client struct {
	*net.TCPConn
	free func()
}

func (c *client) Close() error {
	defer c.free()
	return c.TCPConn.Close()
}
