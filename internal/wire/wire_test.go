package wire

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

func sample() *spec.Spec {
	return &spec.Spec{
		Command: []string{"not \xff UTF-8", ""},
		Grants:  []spec.Grant{{Path: "/a\xfe", Access: spec.Write, Origin: spec.User}},
		Network: spec.Network{
			Allow:  []spec.Dest{{Net: netip.MustParsePrefix("2001:db8::/32"), Ports: []spec.PortRange{{First: 1, Last: 65535}}}, {Name: "a.test"}},
			Listen: []spec.Listen{{Port: 80}, {Addr: netip.MustParseAddr("127.0.0.2"), Port: 81}},
		},
		Limits:   spec.Limits{CPUs: 1.5, Timeout: time.Minute},
		StatusFD: -1,
		Exec:     true,
		Seccomp:  [][]byte{{0, 200}},
	}
}

func pair(t *testing.T) (a, b *Conn[spec.Spec, spec.Spec]) {
	t.Helper()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { CloseAll(fds[:]) })
	return &Conn[spec.Spec, spec.Spec]{FD: fds[0]}, &Conn[spec.Spec, spec.Spec]{FD: fds[1]}
}

func TestAValueAndItsDescriptorsArriveWhole(t *testing.T) {
	a, b := pair(t)
	want := sample()
	want.Dir = strings.Repeat("larger than a socket's buffer", 1<<15)
	sent := make(chan error)
	go func() { sent <- a.Send(want, a.FD, b.FD) }()
	got, fds, err := b.ReceiveFDs()
	defer CloseAll(fds)
	if err := errors.Join(err, <-sent); err != nil || len(fds) != 2 || !reflect.DeepEqual(got, want) {
		t.Errorf("%v, %d descriptors, equal: %v", err, len(fds), reflect.DeepEqual(got, want))
	}
}

func TestBadMessagesAreRefused(t *testing.T) {
	for stream, want := range map[string]error{
		"":                                     io.EOF,
		"\x02\x00":                             io.EOF,
		"\x09\x00\x00\x00\x00\x00\x00\x00":     ErrMalformed, // another version
		"\x02\x00\x00\x00\xff\xff\xff\xff":     ErrMalformed, // too large
		"\x02\x00\x00\x00\x01\x00\x00\x00\x7f": ErrMalformed, // a list that is not there
	} {
		a, b := pair(t)
		if _, err := unix.Write(a.FD, []byte(stream)); errors.Join(err, unix.Shutdown(a.FD, unix.SHUT_WR)) != nil {
			t.Fatal(err)
		}
		if _, err := b.Receive(); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", stream, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(sample()))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second spec.Spec
		if Decode(data, &first) != nil {
			return
		}
		again := Encode(&first)
		if err := Decode(again, &second); err != nil || !bytes.Equal(again, Encode(&second)) {
			t.Errorf("what was decoded does not survive a round trip: %v", err)
		}
	})
}
