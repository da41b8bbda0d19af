package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// version opens each message, and changes whenever a message's type or their order does.
	version = 2
	header  = 8

	// MaxMessage is above the kernel's limit on arguments and environment.
	MaxMessage = 16 << 20
	// MaxFDs is how many descriptors can go with one message.
	MaxFDs = 250
)

// Conn is one end of a UNIX stream socket, on which we send Out and receive In.
// It blocks in the kernel: the runtime's poller would cost a launch its set-up.
type Conn[Out, In any] struct {
	FD int
	// Admit, if set, is asked before a message of that size is read.
	Admit func(size int) bool

	sending sync.Mutex
}

// Send sends one message, with copies of fds.
func (c *Conn[Out, In]) Send(message *Out, fds ...int) error {
	body := Encode(message)
	if len(body) > MaxMessage || len(fds) > MaxFDs {
		return fmt.Errorf("a request may hold %d MiB and %d descriptors", MaxMessage>>20, MaxFDs)
	}
	data := binary.LittleEndian.AppendUint32(make([]byte, 0, header+len(body)), version)
	data = append(binary.LittleEndian.AppendUint32(data, uint32(len(body))), body...)
	c.sending.Lock()
	defer c.sending.Unlock()
	return Write(c.FD, data, fds...)
}

// Receive waits for one message. Descriptors that come with it are dropped.
func (c *Conn[Out, In]) Receive() (*In, error) {
	message, _, err := c.receive(nil)
	return message, err
}

// ReceiveFDs waits for one message and its descriptors.
func (c *Conn[Out, In]) ReceiveFDs() (*In, []int, error) {
	return c.receive(make([]byte, unix.CmsgSpace(4*MaxFDs)))
}

func (c *Conn[Out, In]) receive(control []byte) (message *In, fds []int, err error) {
	var head [header]byte
	got, fds, err := Read(c.FD, head[:], control)
	if err != nil {
		return nil, nil, err
	}
	if message, err = c.finish(head, got); err != nil {
		CloseAll(fds)
		return nil, nil, err
	}
	return message, fds, nil
}

func (c *Conn[Out, In]) finish(head [header]byte, got int) (*In, error) {
	if _, err := io.ReadFull(reader(c.FD), head[got:]); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(head[4:])
	if binary.LittleEndian.Uint32(head[:]) != version || size > MaxMessage || c.Admit != nil && !c.Admit(int(size)) {
		return nil, ErrMalformed
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(reader(c.FD), body); err != nil {
		return nil, err
	}
	message := new(In)
	return message, Decode(body, message)
}

// Close closes our end.
func (c *Conn[Out, In]) Close() { _ = unix.Close(c.FD) }

type reader int

func (r reader) Read(p []byte) (int, error) {
	n, _, err := Read(int(r), p, nil)
	return n, err
}
