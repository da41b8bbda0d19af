// Netclient is the static Go program of the network tests.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
)

func main() {
	var err error
	switch args := os.Args[2:]; os.Args[1] {
	case "get":
		err = get(args[0])
	case "own":
		err = errors.Join(own(":0", "127.0.0.1"), own(":0", "::1"), own("[::1]:0", "::1"), own("localhost:0", "localhost"))
	case "race":
		err = race(number(args[0]), number(args[1]), number(args[2]), args[3])
	case "churn":
		err = churn(number(args[0]), args[1])
	default:
		err = errors.New("no such command")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// get prints what the web server at a name says.
func get(name string) error {
	conn, err := net.Dial("tcp", net.JoinHostPort(name, "80"))
	if err != nil {
		return err
	}
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	reply, err := io.ReadAll(conn)
	_, body, _ := strings.Cut(string(reply), "\r\n\r\n")
	fmt.Print(body)
	return err
}

// own listens, and connects to that listener.
func own(address, host string) error {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return errors.Join(touch("tcp", net.JoinHostPort(host, port)), l.Close())
}

// touch connects, and leaves nothing in TIME_WAIT.
func touch(network, address string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	} else {
		_, _ = conn.Write([]byte("x"))
	}
	return conn.Close()
}

// churn makes connections, and now and then each other kind of socket. It pauses
// after the first tenth and at the end.
func churn(count int, address string) error {
	in := bufio.NewScanner(os.Stdin)
	for i := 1; i <= count; i++ {
		err := touch("tcp", address)
		if i%20 == 0 {
			err = errors.Join(err, touch("udp", address), own("127.0.0.1:0", "127.0.0.1"))
			if refusal := touch("tcp", "127.0.0.1:9"); !errors.Is(refusal, os.ErrPermission) {
				return fmt.Errorf("port 9 gave %w", refusal)
			}
		}
		if err != nil {
			return err
		}
		if i == count/10 || i == count {
			fmt.Println(i)
			in.Scan()
		}
	}
	return nil
}
