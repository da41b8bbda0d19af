package egress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	maxChain = 12  // aliases in one answer
	maxAddrs = 128 // addresses in one answer; the rest are dropped
)

// ask puts one question to one server. The query is built here, so nothing of
// a program's own message but the name ever leaves.
func ask(ctx context.Context, server netip.AddrPort, q question, timeout time.Duration) (Answer, error) {
	name, err := dnsmessage.NewName(q.name + ".")
	if err != nil {
		return Answer{}, err
	}
	query := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: uint16(rand.Uint32()), RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: name, Type: q.typ, Class: dnsmessage.ClassINET}},
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var dialer net.Dialer
	reply, err := exchange(ctx, query, false, func() (net.Conn, error) {
		return dialer.DialUDP(ctx, "udp", netip.AddrPort{}, server)
	})
	if err == nil && reply.Truncated {
		reply, err = exchange(ctx, query, true, func() (net.Conn, error) {
			return dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, server)
		})
	}
	switch {
	case err != nil:
		return Answer{}, err
	case reply.RCode == dnsmessage.RCodeNameError:
		return Answer{}, ErrNotFound
	case reply.RCode != dnsmessage.RCodeSuccess || reply.Truncated:
		return Answer{}, fmt.Errorf("name server %v failed with code %d", server, reply.RCode)
	}
	return readAnswer(reply, q)
}

// exchange sends a query and waits for its reply, passing over any other.
func exchange(ctx context.Context, query *dnsmessage.Message, stream bool, dial func() (net.Conn, error)) (*dnsmessage.Message, error) {
	packet, err := query.Pack()
	if err != nil {
		return nil, err
	}
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if stream {
		packet = framed(packet)
	}
	if _, err := conn.Write(packet); err != nil {
		return nil, err
	}
	for {
		if stream {
			packet, err = readFramed(conn)
		} else {
			packet, err = readDatagram(conn)
		}
		if err != nil {
			return nil, err
		}
		if reply := parseReply(packet, query); reply != nil {
			return reply, nil
		}
	}
}

func readDatagram(conn net.Conn) ([]byte, error) {
	packet := make([]byte, 4096) // some servers send more than they were offered
	n, err := conn.Read(packet)
	return packet[:n], err
}

// parseReply returns nil unless packet is a reply to query.
func parseReply(packet []byte, query *dnsmessage.Message) *dnsmessage.Message {
	var p dnsmessage.Parser
	header, err := p.Start(packet)
	if err != nil || !header.Response || header.ID != query.ID {
		return nil
	}
	asked := query.Questions[0]
	echoed, err := p.AllQuestions()
	if err != nil || len(echoed) != 1 || echoed[0].Type != asked.Type || plain(echoed[0].Name) != plain(asked.Name) {
		return nil
	}
	reply := &dnsmessage.Message{Header: header}
	if header.Truncated {
		return reply
	}
	if reply.Answers, err = p.AllAnswers(); err != nil {
		return nil
	}
	reply.Authorities, _ = p.AllAuthorities() // they only say how long an empty answer lasts
	return reply
}

// readAnswer follows the aliases from the question's name, and takes the
// addresses of the last one only.
func readAnswer(reply *dnsmessage.Message, q question) (Answer, error) {
	answer, owner := Answer{TTL: lifetime(reply)}, q.name
	for alias := aliasOf(reply, owner); alias != ""; alias = aliasOf(reply, owner) {
		if len(answer.Chain) == maxChain {
			return Answer{}, errors.New("too many aliases")
		}
		answer.Chain, owner = append(answer.Chain, alias), alias
	}
	for _, record := range reply.Answers {
		if record.Header.Type != q.typ || plain(record.Header.Name) != owner || len(answer.Addrs) == maxAddrs {
			continue
		}
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			answer.Addrs = append(answer.Addrs, netip.AddrFrom4(body.A))
		case *dnsmessage.AAAAResource:
			answer.Addrs = append(answer.Addrs, netip.AddrFrom16(body.AAAA))
		}
	}
	return answer, nil
}

func aliasOf(reply *dnsmessage.Message, name string) string {
	for _, record := range reply.Answers {
		if body, ok := record.Body.(*dnsmessage.CNAMEResource); ok && plain(record.Header.Name) == name {
			return plain(body.CNAME)
		}
	}
	return ""
}

// lifetime is how long a reply may be cached.
func lifetime(reply *dnsmessage.Message) time.Duration {
	all := slices.Concat(reply.Answers, reply.Authorities)
	if len(all) == 0 {
		return 0
	}
	ttl := maxTTL
	for _, record := range all {
		ttl = min(ttl, time.Duration(record.Header.TTL)*time.Second)
	}
	return ttl
}

// plain spells a name as rules do. Case is folded in ASCII only, as in DNS.
func plain(name dnsmessage.Name) string {
	text := name.Data[:name.Length]
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			text[i] = c - 'A' + 'a'
		}
	}
	return strings.TrimSuffix(string(text), ".")
}
