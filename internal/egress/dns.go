package egress

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"gosandbox/internal/spec"
)

// The largest DNS messages that are sent.
const (
	plainUDPSize = 512
	ednsUDPSize  = 1232
	streamSize   = 65535
)

// Respond answers one DNS message from a program, and returns nil for one that
// deserves no reply. stream says that it came over TCP. seen, if not nil, is
// told of each well-formed host name whose addresses were asked for.
func Respond(ctx context.Context, g Gate, query []byte, stream bool, seen func(name string, allowed bool)) []byte {
	var asked dnsmessage.Message
	if asked.Unpack(query) != nil || asked.Response {
		return nil
	}
	reply := &dnsmessage.Message{Header: dnsmessage.Header{
		ID: asked.ID, OpCode: asked.OpCode, Response: true,
		RecursionDesired: asked.RecursionDesired, RecursionAvailable: true,
	}}
	size := negotiateSize(&asked, reply)
	if stream {
		size = streamSize
	}
	if len(asked.Questions) != 1 {
		reply.RCode = dnsmessage.RCodeFormatError
		return pack(reply, size)
	}
	reply.Questions = asked.Questions
	if q := asked.Questions[0]; asked.OpCode != 0 || q.Class != dnsmessage.ClassINET {
		reply.RCode = dnsmessage.RCodeNotImplemented
	} else {
		reply.Answers, reply.RCode = answerQuestion(ctx, g, q, seen)
	}
	return pack(reply, size)
}

// negotiateSize returns the largest datagram that the program takes, and
// answers its EDNS record, if it has one.
func negotiateSize(asked, reply *dnsmessage.Message) int {
	for _, record := range asked.Additionals {
		if record.Header.Type == dnsmessage.TypeOPT {
			reply.Additionals = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName("."), Class: ednsUDPSize},
				Body:   &dnsmessage.OPTResource{},
			}}
			return min(max(int(record.Header.Class), plainUDPSize), ednsUDPSize)
		}
	}
	return plainUDPSize
}

func answerQuestion(ctx context.Context, g Gate, q dnsmessage.Question, seen func(string, bool)) ([]dnsmessage.Resource, dnsmessage.RCode) {
	name, err := spec.ParseHostName(q.Name.String())
	if err != nil {
		return nil, dnsmessage.RCodeNameError
	}
	var family Family
	switch q.Type {
	case dnsmessage.TypeA:
		family = IPv4
	case dnsmessage.TypeAAAA:
		family = IPv6
	}
	answer, err := g.Lookup(ctx, name, family)
	if seen != nil && family != 0 {
		seen(name, !errors.Is(err, ErrDenied) && !answer.Refused())
	}
	// Only "no such name" lets every resolver go on to its next search domain.
	if errors.Is(err, ErrDenied) || errors.Is(err, ErrNotFound) {
		return nil, dnsmessage.RCodeNameError
	}
	if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	return resources(q.Name, answer), dnsmessage.RCodeSuccess
}

// resources spells out an answer. Aliases go only with addresses, or a program
// might go on to ask for one, which no rule names.
func resources(owner dnsmessage.Name, answer Answer) (all []dnsmessage.Resource) {
	if len(answer.Addrs) == 0 {
		return nil
	}
	add := func(body dnsmessage.ResourceBody) {
		header := dnsmessage.ResourceHeader{Name: owner, Class: dnsmessage.ClassINET, TTL: uint32(answer.TTL / time.Second)}
		all = append(all, dnsmessage.Resource{Header: header, Body: body})
	}
	for _, alias := range answer.Chain {
		if target, err := dnsmessage.NewName(alias + "."); err == nil {
			add(&dnsmessage.CNAMEResource{CNAME: target})
			owner = target
		}
	}
	for _, addr := range answer.Addrs {
		if addr.Is4() {
			add(&dnsmessage.AResource{A: addr.As4()})
		} else {
			add(&dnsmessage.AAAAResource{AAAA: addr.As16()})
		}
	}
	return all
}

// pack keeps some records in a truncated reply, for programs that never retry
// over TCP.
func pack(reply *dnsmessage.Message, size int) []byte {
	for {
		packet, err := reply.Pack()
		if err != nil {
			return nil
		}
		if len(packet) <= size || len(reply.Answers) == 0 {
			return packet
		}
		reply.Truncated, reply.Answers = true, reply.Answers[:len(reply.Answers)*3/4]
	}
}

// ServeStream answers DNS over TCP, a message at a time, until conn ends or
// fails or sends garbage. The caller then closes conn.
func ServeStream(ctx context.Context, g Gate, conn io.ReadWriter, seen func(name string, allowed bool)) {
	for ctx.Err() == nil {
		query, err := readFramed(conn)
		if err != nil {
			return
		}
		reply := Respond(ctx, g, query, true, seen)
		if reply == nil {
			return
		}
		if _, err := conn.Write(framed(reply)); err != nil {
			return
		}
	}
}

func framed(packet []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...)
}

func readFramed(r io.Reader) ([]byte, error) {
	var size [2]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return nil, err
	}
	packet := make([]byte, binary.BigEndian.Uint16(size[:]))
	_, err := io.ReadFull(r, packet)
	return packet, err
}
