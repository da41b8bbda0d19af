package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func query(name string, typ dnsmessage.Type, ednsSize dnsmessage.Class) []byte {
	m := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 7},
		Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: typ, Class: dnsmessage.ClassINET}},
	}
	if ednsSize > 0 {
		header := dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName("."), Class: ednsSize}
		m.Additionals = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.OPTResource{}}}
	}
	return must(m.Pack())
}

func TestRespond(t *testing.T) {
	w := newWorld(t)
	g := w.with("*.test")
	for _, c := range []struct {
		name    string
		typ     dnsmessage.Type
		code    dnsmessage.RCode
		records int
		seen    string
		queries int
	}{
		{"A.tEsT.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, 1, "a.test true", 1},
		{"a.test.", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, 1, "a.test true", 1},
		{"b.test.", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, 0, "b.test true", 1},
		{"www.test.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, 3, "www.test true", 1},
		{"private.test.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, 0, "private.test false", 1},
		{"gone.test.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0, "gone.test true", 1},
		{"loop.test.", dnsmessage.TypeA, dnsmessage.RCodeServerFailure, 0, "loop.test true", 2},
		{"a.test.", dnsmessage.TypeTXT, dnsmessage.RCodeSuccess, 0, "", 0},
		{"node.cdn.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0, "node.cdn false", 0},
		{"node.cdn.", dnsmessage.TypeTXT, dnsmessage.RCodeNameError, 0, "", 0},
		{"\x1b[m.test.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0, "", 0},
	} {
		var m dnsmessage.Message
		seen, before := "", len(w.questions())
		check(m.Unpack(Respond(t.Context(), g, query(c.name, c.typ, 0), false, func(name string, allowed bool) {
			seen = fmt.Sprint(name, " ", allowed)
		})))
		if queries := len(w.questions()) - before; m.RCode != c.code || len(m.Answers) != c.records || seen != c.seen || queries != c.queries {
			t.Errorf("%+v: got %v, %d records, seen %q, %d queries", c, m.RCode, len(m.Answers), seen, queries)
		}
		if m.ID != 7 || m.Questions[0].Name.String() != c.name || c.records > 0 && m.Answers[0].Header.Name.String() != c.name {
			t.Errorf("%q: the question was not echoed", c.name)
		}
	}
}

func TestRespondTruncates(t *testing.T) {
	g := newWorld(t).with("many.test")
	for _, c := range []struct {
		edns     dnsmessage.Class
		stream   bool
		min, max int
	}{{0, false, 300, 512}, {4096, false, 513, 1232}, {0, true, 1600, streamSize}} {
		var m dnsmessage.Message
		reply := Respond(t.Context(), g, query("many.test.", dnsmessage.TypeA, c.edns), c.stream, nil)
		check(m.Unpack(reply))
		if len(reply) < c.min || len(reply) > c.max || m.Truncated == c.stream || (len(m.Additionals) == 1) != (c.edns > 0) {
			t.Errorf("%+v: %d bytes, truncated %v, %d additional records", c, len(reply), m.Truncated, len(m.Additionals))
		}
	}
}

func TestServeStreamSatisfiesGo(t *testing.T) {
	g := newWorld(t).with("www.test")
	r := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go ServeStream(t.Context(), g, far, nil)
		return near, nil
	}}
	addrs, err := r.LookupNetIP(t.Context(), "ip", "WWW.test.")
	if err != nil || !slices.Equal(addrs, []netip.Addr{netip.MustParseAddr("192.0.2.3")}) {
		t.Errorf("got %v, %v", addrs, err)
	}
	if _, err := r.LookupNetIP(t.Context(), "ip", "a.test."); err == nil || !err.(*net.DNSError).IsNotFound {
		t.Errorf("another name: %v", err)
	}
}

func FuzzRespond(f *testing.F) {
	f.Add(query("WWW.test.", dnsmessage.TypeA, 0))
	f.Add(query("many.test.", dnsmessage.TypeA, 700))
	f.Add(query("b.test.", dnsmessage.TypeAAAA, 0))
	f.Add(make([]byte, 12))
	w := newWorld(f)
	g := w.with("www.test many.test")
	f.Fuzz(func(t *testing.T, packet []byte) {
		if reply := Respond(t.Context(), g, packet, false, nil); reply != nil {
			var m dnsmessage.Message
			if err := m.Unpack(reply); err != nil || !m.Response || len(reply) > ednsUDPSize || !slices.Equal(reply[:2], packet[:2]) {
				t.Errorf("bad reply %x: %v", reply, err)
			}
		}
		for _, name := range w.questions() {
			if name != "www.test" && name != "many.test" {
				t.Fatalf("%q left the gate", name)
			}
		}
	})
}
