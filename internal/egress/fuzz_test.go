package egress

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// FuzzUpstreamReply checks that whatever a name server sends stays within bounds.
func FuzzUpstreamReply(f *testing.F) {
	name, alias := dnsmessage.MustNewName("a.test."), dnsmessage.MustNewName("B.test.")
	query := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
	seed := query
	seed.Response, seed.Answers = true, []dnsmessage.Resource{
		{Header: dnsmessage.ResourceHeader{Name: name, TTL: 9}, Body: &dnsmessage.CNAMEResource{CNAME: alias}},
		{Header: dnsmessage.ResourceHeader{Name: alias, TTL: 1 << 31}, Body: &dnsmessage.AResource{A: [4]byte{192, 0, 2, 1}}},
	}
	packet, err := seed.Pack()
	if err != nil || parseReply(packet, &query) == nil {
		f.Fatalf("the seed is no reply: %v", err)
	}
	f.Add(packet)
	f.Fuzz(func(t *testing.T, packet []byte) {
		reply := parseReply(packet, &query)
		if reply == nil {
			return
		}
		a, _ := readAnswer(reply, question{name: "a.test", typ: dnsmessage.TypeA})
		if len(a.Chain) > maxChain || len(a.Addrs) > maxAddrs || a.TTL < 0 || a.TTL > maxTTL || slices.ContainsFunc(a.Addrs, netip.Addr.Is6) {
			t.Errorf("the answer %+v", a)
		}
	})
}

// FuzzSystemFiles reads any text as the hosts file and as resolv.conf.
func FuzzSystemFiles(f *testing.F) {
	f.Add("::ffff:192.0.2.1 A.test b # c\n0.0.0.0 d\nfe80::1%lo e\n")
	f.Add("nameserver 192.0.2.1\nnameserver\nsearch a.test\noptions timeout:99 attempts:0\n")
	f.Fuzz(func(t *testing.T, text string) {
		for addr := range parseHosts(text).routes {
			if addr.IsUnspecified() || addr.Is4In6() || addr.Zone() != "" {
				t.Errorf("a name leads to %v", addr)
			}
		}
		r := parseResolvConf(text, 53)
		if len(r.servers) == 0 || len(r.servers) > maxServers || r.attempts < 1 || r.timeout < time.Second || r.timeout > time.Minute {
			t.Errorf("servers %v, %d attempts of %v", r.servers, r.attempts, r.timeout)
		}
	})
}
