package spec

import (
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

func TestParseDest(t *testing.T) {
	for _, c := range []struct{ text, allow, block string }{
		{"Example.COM.", "tcp://example.com:80,443", "example.com"},
		{"*.example.com:443", "tcp://*.example.com:443", "*.example.com:443"},
		{"*", "tcp://*:80,443", "*"},
		{"UDP://*:*", "udp://*:*", "udp://*:*"},
		{"db:9,1-3,4,2,65535", "tcp://db:1-4,9,65535", "db:1-4,9,65535"},
		{"192.0.2.0/24:22", "tcp://192.0.2.0/24:22", "192.0.2.0/24:22"},
		{"tcp://[2001:db8::/32]", "tcp://[2001:db8::/32]:80,443", "tcp://[2001:db8::/32]:*"},
		{"[::ffff:192.0.2.1]:1", "tcp://192.0.2.1:1", "192.0.2.1:1"},
		{"[::ffff:10.0.0.0/104]:1", "tcp://10.0.0.0/8:1", "10.0.0.0/8:1"},
		{"0.0.0.0:1", "tcp://127.0.0.1:1", "127.0.0.1:1"},
		{"https://example.com/", "tcp://example.com:443", "example.com:443"},
		{"http://h:8080/x?y=a:1@b", "tcp://h:8080", "h:8080"},
		{"http://[::1]#top", "tcp://[::1]:80", "[::1]:80"},
		{"ssh://git@example.com/a.git", "tcp://example.com:22", "example.com:22"},
		{"1password.test:1", "tcp://1password.test:1", "1password.test:1"},
	} {
		if d, err := ParseAllow(c.text); err != nil || d.String() != c.allow {
			t.Errorf("ParseAllow(%q) = %v, %v; want %s", c.text, d, err, c.allow)
		}
		if d, err := ParseBlock(c.text); err != nil || d.String() != c.block {
			t.Errorf("ParseBlock(%q) = %v, %v; want %s", c.text, d, err, c.block)
		}
	}
}

func TestParseDestRejects(t *testing.T) {
	for text, cause := range map[string]string{
		"":                        "missing",
		":80":                     "missing",
		"h:":                      "not a port",
		"h:0":                     "not a port",
		"h:65536":                 "not a port",
		"h:9-1":                   "backwards",
		"0x7f.1":                  "usual form",
		"0x7f000001":              "usual form",
		"2130706433":              "usual form",
		"127.1":                   "usual form",
		"010.0.0.1":               "usual form",
		"*.1":                     "usual form",
		"[fe80::1%eth0]":          "usual form",
		"10.0.0.1/8":              "starts at 10.0.0.0/8",
		"::1":                     "brackets",
		"[192.0.2.1]":             "brackets",
		"bücher.test":             "xn--",
		"\u212aey.test":           "xn--",
		"a*.test":                 "stands alone",
		"*.*.test":                "stands alone",
		"a..test":                 "between dots",
		"a b":                     "cannot contain",
		"example.com/path":        "not a path",
		"sctp://h":                "unknown scheme",
		"redis://h":               "needs a port",
		"https://a.test@b.test":   "user name",
		strings.Repeat("a.", 128): "longer",
	} {
		var p *Problem
		if _, err := ParseAllow(text); !errors.As(err, &p) || !strings.Contains(p.Cause, cause) || !strings.Contains(p.Remedy, "HOST[:PORTS]") {
			t.Errorf("ParseAllow(%q) = %v; want a problem with %q", text, err, cause)
		}
	}
}

func TestParseListen(t *testing.T) {
	for text, want := range map[string]string{
		"80": "80", "localhost:80": "80", "*:80": "0.0.0.0:80", "[::]:80": "[::]:80", "[::ffff:192.0.2.1]:80": "192.0.2.1:80",
		"": "", "0": "", ":80": "", "example.com:80": "", "::1:80": "", "80-90": "", "[fe80::1%1]:80": "",
	} {
		l, err := ParseListen(text)
		if (err != nil) != (want == "") || err == nil && l.String() != want {
			t.Errorf("ParseListen(%q) = %v, %v; want %q", text, l, err, want)
		}
	}
}

func TestDestCovers(t *testing.T) {
	for _, c := range []struct {
		wide, narrow string
		want         bool
	}{
		{"*", "*", true},
		{"*", "*.a.test:443", true},
		{"*", "192.0.2.0/24", true},
		{"*", "127.0.0.1", false},
		{"*", "0.0.0.0/0", false},
		{"*", "[64:ff9b::7f00:1]", false},
		{"*", "a.test:22", false},
		{"*", "udp://a.test", false},
		{"*.a.test", "b.a.test", true},
		{"*.a.test", "*.b.a.test", true},
		{"*.a.test", "a.test", false},
		{"*.a.test", "ba.test", false},
		{"*.a.test", "*", false},
		{"a.test", "*.a.test", false},
		{"a.test:1-5,6-9", "a.test:3-7", true},
		{"10.0.0.0/8", "10.1.0.0/16", true},
		{"10.0.0.0/16", "10.0.0.0/8", false},
		{"0.0.0.0/0", "a.test", false},
	} {
		wide, _ := ParseAllow(c.wide)
		narrow, _ := ParseAllow(c.narrow)
		if wide.Proto == 0 || narrow.Proto == 0 || wide.Covers(narrow) != c.want {
			t.Errorf("%v covers %v: want %v", wide, narrow, c.want)
		}
	}
}

func TestScopeOf(t *testing.T) {
	for want, addrs := range map[Scope]string{
		ScopePublic:  "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::c000:201 2002:c000:201::1",
		ScopePrivate: "10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 192.0.0.192 fd00::1 64:ff9b::a00:1 64:ff9b:1::1",
		ScopeLocal:   "0.0.0.0 0.1.2.3 127.9.9.9 169.254.1.1 168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 fe80::1%2 ff02::1 2002:7f00:1::",
	} {
		for text := range strings.FieldsSeq(addrs) {
			if got := ScopeOf(Reached(netip.MustParseAddr(text))); got != want {
				t.Errorf("scope of %s = %d; want %d", text, got, want)
			}
		}
	}
}

func FuzzParseDest(f *testing.F) {
	for _, seed := range []string{"*", "udp://*.a.test:1-9,53", "[::ffff:1.2.3.0/120]:*", "https://h:1/x", "0x7f.1", "[::1]:80", "10.0.0.0/8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (Dest, error){ParseAllow, ParseBlock} {
			if d, err := parse(text); err == nil {
				if again, err := parse(d.String()); err != nil || !reflect.DeepEqual(d, again) || !d.Covers(again) {
					t.Errorf("%q became %v, then %v, %v", text, d, again, err)
				}
			}
		}
		if l, err := ParseListen(text); err == nil {
			if again, err := ParseListen(l.String()); err != nil || l != again {
				t.Errorf("%q became %v, then %v, %v", text, l, again, err)
			}
		}
	})
}
