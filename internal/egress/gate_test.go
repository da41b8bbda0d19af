package egress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

func TestAdmitWithoutLookup(t *testing.T) {
	w := newWorld(t)
	for text, dests := range map[string]string{
		"":                            "!192.0.2.1:80 !127.0.0.1:80",
		"192.0.2.0/24 !192.0.2.7:80":  "192.0.2.1:80 192.0.2.7:443 !192.0.2.7:80 !192.0.2.1:22 !192.0.3.1:80 !udp://192.0.2.1:80",
		"udp://[fe80::/64]:9":         "udp://[fe80::1%2]:9 ![fe80::1%2]:9",
		"127.0.0.1:1":                 "127.0.0.1:1 0.0.0.0:1 [::ffff:127.0.0.1]:1 [::ffff:0.0.0.0]:1 ![::]:1 ![::1]:1 !127.0.0.2:1",
		"*:*":                         "192.0.2.1:1 [64:ff9b::c000:201]:1 !192.0.2.1:0 !10.0.0.1:1 !0.0.0.0:1 !169.254.0.1:1 ![::ffff:10.0.0.1]:1 ![64:ff9b::a00:1]:1 ![2002:7f00:1::]:1",
		"* !192.0.2.1":                "192.0.2.2:80 !192.0.2.1:80 ![::ffff:192.0.2.1]:80 ![64:ff9b::c000:201]:80",
		"192.0.2.1 !*:80":             "192.0.2.1:443 !192.0.2.1:80",
		"localhost:1":                 "127.0.0.1:1 [::1]:1 !127.0.0.1:2 !127.0.0.5:1",
		"mine.test nas.test ads.test": "127.0.0.5:80 10.1.1.1:80 !127.0.0.1:80 !0.0.0.0:80",
		"*.test":                      "198.51.100.9:80 !127.0.0.5:80 !10.1.1.1:80 !192.0.2.1:80",
		"mine.test !alias.test:80":    "127.0.0.5:443 !127.0.0.5:80",
		"* !pinned.test":              "198.51.100.8:80 !198.51.100.9:80",
		"127.0.0.1 !ads.test":         "127.0.0.1:80",
	} {
		t.Run(text, func(t *testing.T) { expect(t, w.with(text), dests) })
	}
	if asked := w.questions(); len(asked) > 0 {
		t.Errorf("decisions caused queries for %v", asked)
	}
}

func TestLookup(t *testing.T) {
	for _, c := range []struct {
		rules, name, addrs string
		err                error
		asked, then        string
	}{
		{"a.test:1", "A.Test.", "[192.0.2.1 2001:db8::1]", nil, "a.test", "192.0.2.1:1 [2001:db8::1]:1 !192.0.2.1:2 !udp://192.0.2.1:1 !192.0.2.99:1"},
		{"a.test", "b.test", "[]", ErrDenied, "", "!192.0.2.2:80"},
		{"*.a.test", "a.test", "[]", ErrDenied, "", ""},
		{"*", "bad name.test", "[]", ErrDenied, "", ""},
		{"0.0.0.0/0", "a.test", "[]", ErrDenied, "", ""},
		{"*.test", "gone.test", "[]", ErrNotFound, "gone.test", ""},
		{"* !b.test", "b.test", "[]", ErrDenied, "", "192.0.2.2:80"},
		{"*:1-9 !b.test:1-4 !*.test:5-9", "b.test", "[]", ErrDenied, "", ""},
		{"* !b.test:80", "b.test", "[192.0.2.2]", nil, "b.test", "192.0.2.2:443 !192.0.2.2:80"},
		{"a.test !192.0.2.0/24", "a.test", "[2001:db8::1]", nil, "a.test", "!192.0.2.1:80"},
		{"www.test node.cdn:1", "www.test", "[192.0.2.3]", nil, "www.test", "192.0.2.3:80 !192.0.2.3:1"},
		{"www.test !edge.cdn", "www.test", "[]", ErrDenied, "www.test", "!192.0.2.3:80"},
		{"www.test !*.cdn:80", "www.test", "[192.0.2.3]", nil, "www.test", "192.0.2.3:443 !192.0.2.3:80"},
		{"private.test:1 *.test:2", "private.test", "[10.0.0.1]", nil, "private.test", "10.0.0.1:1 !10.0.0.1:2"},
		{"*.test", "mixed.test", "[192.0.2.4]", nil, "mixed.test", "192.0.2.4:80 !10.0.0.1:80"},
		{"*.test 10.0.0.0/8:1", "private.test", "[10.0.0.1]", nil, "private.test", "10.0.0.1:1 !10.0.0.1:80"},
		{"rebind.test", "rebind.test", "[]", nil, "rebind.test", "!127.0.0.1:80 ![64:ff9b::7f00:1]:80"},
		{"mine.test", "mine.test", "[127.0.0.5]", nil, "", "127.0.0.5:80"},
		{"*", "localhost", "[]", nil, "", "!127.0.0.1:80"},
		{"db", "db.corp.test", "[]", ErrDenied, "", ""},
		{"db", "db", "[10.0.0.2]", nil, "db.other.test db.corp.test", "10.0.0.2:80"},
		{"db !*.corp.test", "db", "[]", ErrDenied, "db.other.test db.corp.test", "!10.0.0.2:80"},
	} {
		t.Run(c.rules+" "+c.name, func(t *testing.T) {
			w := newWorld(t)
			g := w.with(c.rules)
			answer, err := g.Lookup(t.Context(), c.name, IPv4|IPv6)
			if err != c.err || fmt.Sprint(answer.Addrs) != c.addrs {
				t.Errorf("got %v, %v; want %s, %v", answer.Addrs, err, c.addrs, c.err)
			}
			if asked := strings.Join(slices.Compact(w.questions()), " "); asked != c.asked {
				t.Errorf("the name server was asked %q; want %q", asked, c.asked)
			}
			expect(t, g, c.then)
		})
	}
}

func TestResolver(t *testing.T) {
	w := newWorld(t)
	g := w.with("*.test")
	for range 2 {
		if answer := must(g.Lookup(t.Context(), "many.test", IPv4)); len(answer.Addrs) != 100 || answer.TTL > maxTTL {
			t.Errorf("got %d addresses for %v", len(answer.Addrs), answer.TTL)
		}
	}
	if asked := w.questions(); len(asked) != 2 {
		t.Errorf("asked %v; want once over UDP, once over TCP, then the cache", asked)
	}
	if _, err := g.Lookup(t.Context(), "loop.test", IPv4); err == nil || !strings.Contains(err.Error(), "aliases") {
		t.Errorf("an alias loop gave %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := g.Lookup(ctx, "slow.test", IPv4); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent server gave %v", err)
	}
}

func TestReplacedFilesAreRead(t *testing.T) {
	w := newWorld(t)
	g := w.with("db nas.test")
	expect(t, g, "10.1.1.1:80 !10.1.1.2:80")
	must(g.Lookup(t.Context(), "db", IPv4))
	replaceFile(w.hosts.path, "10.1.1.2 nas.test\n")
	replaceFile(w.resolver.path, "nameserver 127.0.0.1\n")
	if _, err := g.Lookup(t.Context(), "db", IPv4); err != ErrNotFound {
		t.Errorf("with no search list: %v", err)
	}
	expect(t, g, "!10.1.1.1:80 10.1.1.2:80 10.0.0.2:80")
}

func TestNothingHappensBeforeUse(t *testing.T) {
	g := New(rules("a.test")).(*gate)
	if g.hosts.loaded || g.parent.(*host).resolver.loaded || g.policy.Load().allow.exact != nil {
		t.Error("New read a file or built an index")
	}
}

func TestNarrow(t *testing.T) {
	w := newWorld(t)
	parent := w.with("*.test:1,2")
	child, sibling := Narrow(parent, rules("a.test:2,3 node.cdn")), Narrow(parent, rules("a.test:2"))
	must(child.Lookup(t.Context(), "a.test", IPv4))
	expect(t, child, "192.0.2.1:2 !192.0.2.1:1 !192.0.2.1:3")
	expect(t, sibling, "!192.0.2.1:2")
	for _, name := range []string{"b.test", "node.cdn"} {
		if _, err := child.Lookup(t.Context(), name, IPv4); err != ErrDenied {
			t.Errorf("%s: %v", name, err)
		}
	}
	expect(t, Narrow(parent, spec.Network{}), "!192.0.2.1:2")
	n := rules("!*:1")
	n.Broker = "set"
	expect(t, Narrow(parent, n), "192.0.2.1:2 !192.0.2.1:1 !192.0.2.1:3")
	if name := child.NameOf(netip.MustParseAddr("::ffff:192.0.2.1")); name != "a.test" {
		t.Errorf("NameOf = %q", name)
	}
}

func TestOpen(t *testing.T) {
	expect(t, Open(), "127.0.0.1:1 udp://10.0.0.1:0 [ff02::1]:1")
	expect(t, Narrow(Open(), spec.Network{Share: true, NamesOnly: true}), "10.0.0.1:1 !udp://10.0.0.1:1 !udp://10.0.0.1:0")
	if err := Open().Admit(spec.TCP, netip.AddrPort{}); err != unix.EACCES {
		t.Errorf("no address: %v", err)
	}
}

func TestConnect(t *testing.T) {
	allowed, other := greeter(t), greeter(t)
	g := newWorld(t).with(allowed.String())
	for _, to := range []netip.AddrPort{allowed, netip.AddrPortFrom(netip.IPv4Unspecified(), allowed.Port())} {
		if err := visit(g, unix.AF_INET, to); err != nil {
			t.Errorf("%v: %v", to, err)
		}
	}
	mapped := netip.AddrPortFrom(netip.AddrFrom16(allowed.Addr().As16()), allowed.Port())
	if err := visit(g, unix.AF_INET6, mapped); err != nil && err != unix.EAFNOSUPPORT {
		t.Errorf("%v: %v", mapped, err)
	}
	if err := visit(g, unix.AF_INET, other); err != unix.EACCES {
		t.Errorf("another port: %v", err)
	}
}

func TestHandedOutIsBounded(t *testing.T) {
	var table handedOut
	nth := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}) }
	for i := range 2 * maxHandedOut {
		table.add(nth(i), route{name: "a"})
		table.touch(nth(0), "a")
	}
	if len(table.byAddr) != maxHandedOut || table.lastName(nth(0)) != "a" || table.lastName(nth(1)) != "" {
		t.Errorf("%d addresses; the one in use must stay and the oldest go", len(table.byAddr))
	}
	for i := range 2 * maxNamesForOneIP {
		table.add(nth(0), route{name: fmt.Sprint(i)})
	}
	if names := len(table.routes(nth(0))); names != maxNamesForOneIP || table.byAge.Len() != maxHandedOut {
		t.Errorf("%d names for one address, %d in all", names, table.byAge.Len())
	}
}

func TestIndexAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	nth := func() netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(random.IntN(16))}) }
	some := func() (rules []spec.Dest) {
		for range random.IntN(8) {
			first := uint16(65520 + random.IntN(16))
			rules = append(rules, spec.Dest{
				Proto: spec.Proto(1 + random.IntN(3)),
				Net:   must(nth().Prefix(28 + random.IntN(5))),
				Ports: []spec.PortRange{{First: first, Last: first + uint16(random.IntN(65536-int(first)))}},
			})
		}
		return rules
	}
	for range 2000 {
		n, addr, anywhere := spec.Network{Allow: some(), Block: some()}, nth(), false
		p := newPolicy(n).indexed()
		for i := range 32 {
			proto, port := spec.Proto(1+i/16), uint16(65520+i%16)
			fits := func(d spec.Dest) bool {
				return d.Proto&proto != 0 && d.Net.Contains(addr) && d.Ports[0].First <= port && port <= d.Ports[0].Last
			}
			want := slices.ContainsFunc(n.Allow, fits) && !slices.ContainsFunc(n.Block, fits)
			if anywhere = anywhere || want; p.judge(proto, addr, port, nil).allowed != want {
				t.Fatalf("%v %v:%d under %v less %v: want %v", proto, addr, port, n.Allow, n.Block, want)
			}
		}
		if p.reaches(addr, route{}, nil) != anywhere {
			t.Fatalf("%v on any port under %v less %v: want %v", addr, n.Allow, n.Block, anywhere)
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	for _, count := range []int{4, 10000} {
		b.Run(fmt.Sprint(count, "rules"), func(b *testing.B) {
			var text strings.Builder
			for i := range count / 4 {
				fmt.Fprintf(&text, "h%d.test *.s%[1]d.test 10.%d.%d.0/24 192.0.2.1:%d ", i, i>>8, i&255, 1000+2*i)
			}
			g, to := newWorld(b).with(text.String()+"a.test"), netip.MustParseAddrPort("192.0.2.1:443")
			must(g.Lookup(b.Context(), "a.test", IPv4))
			for b.Loop() {
				check(g.Admit(spec.TCP, to))
			}
		})
	}
}
