package conform

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// patience is how long anything may take before the suite gives up on it.
const patience = 30 * time.Second

// child is a process of ours that answers a line with a line.
type child struct {
	*os.Process
	in, out *os.File
	lines   *bufio.Reader
	state   *os.ProcessState
}

// startChild gives start the far ends of the child's input and output.
func startChild(start func(in, out *os.File) (*os.Process, error)) (*child, error) {
	farIn, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	out, farOut, err := os.Pipe()
	c := &child{in: in, out: out, lines: bufio.NewReader(out)}
	if err == nil {
		c.Process, err = start(farIn, farOut)
	}
	closeFiles(farIn, farOut)
	if err != nil {
		closeFiles(in, out)
		return nil, err
	}
	return c, nil
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func (c *child) hear() (string, error) {
	_ = c.out.SetReadDeadline(time.Now().Add(patience))
	line, err := c.lines.ReadString('\n')
	return strings.TrimSpace(line), err
}

func (c *child) ask(line string) (string, error) {
	if _, err := fmt.Fprintln(c.in, line); err != nil {
		return "", err
	}
	return c.hear()
}

func timedOut(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// wait is the status with which the child ends.
func (c *child) wait() int {
	if c.state == nil {
		hung := time.AfterFunc(patience, func() { _ = c.Kill() })
		defer hung.Stop()
		if c.state, _ = c.Wait(); c.state == nil {
			return -1
		}
	}
	return statusOf(c.state)
}

// close ends the child and all that it started, which read the same input.
func (c *child) close() {
	closeFiles(c.in)
	c.wait()
	closeFiles(c.out)
}
