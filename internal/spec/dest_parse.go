package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	destForm = "write [tcp://|udp://]HOST[:PORTS], such as example.com, *.example.com:443, " +
		"192.0.2.0/24:8000-8099, udp://[2001:db8::1]:123 or *:*"
	listenForm = "write [ADDR:]PORT, such as 8080, 0.0.0.0:8080 or [::1]:8080"

	maxHostName  = 253
	maxHostLabel = 63
)

// ParseAllow reads an --allow rule, which by default is TCP to ports 80 and 443.
func ParseAllow(text string) (Dest, error) {
	return parseDest(text, Dest{Proto: TCP, Ports: []PortRange{{80, 80}, {443, 443}}})
}

// ParseBlock reads a --block rule, which by default is every protocol and port.
func ParseBlock(text string) (Dest, error) {
	return parseDest(text, Dest{Proto: TCP | UDP, Ports: []PortRange{everyPort()}})
}

// ParseListen reads a --listen rule.
func ParseListen(text string) (Listen, error) {
	l, err := readListen(text)
	if err != nil {
		return Listen{}, &Problem{Cause: fmt.Sprintf("listening address %q: %v", text, err), Remedy: listenForm}
	}
	return l, nil
}

func readListen(text string) (l Listen, err error) {
	colon := strings.LastIndexByte(text, ':')
	if l.Port, err = parsePort(text[colon+1:]); err != nil || colon < 0 {
		return l, err
	}
	switch host := text[:colon]; host {
	case "localhost":
	case "*":
		l.Addr = netip.IPv4Unspecified()
	default:
		at, err := netip.ParseAddrPort(text)
		if err != nil || at.Addr().Zone() != "" {
			return l, fmt.Errorf("%q is not an IPv4 address or an IPv6 address in brackets", host)
		}
		l.Addr = at.Addr().Unmap()
	}
	return l, nil
}

func parseDest(text string, d Dest) (Dest, error) {
	if err := d.read(text); err != nil {
		return Dest{}, &Problem{Cause: fmt.Sprintf("destination %q: %v", text, err), Remedy: destForm}
	}
	return d, nil
}

// read overrides the defaults in d with what text says.
func (d *Dest) read(text string) error {
	rest, err := d.readScheme(text)
	if err != nil {
		return err
	}
	host, ports, hasPorts := rest, "", false
	if colon := strings.LastIndexByte(rest, ':'); colon > strings.LastIndexByte(rest, ']') {
		host, ports, hasPorts = rest[:colon], rest[colon+1:], true
	}
	if err := d.readHost(host); err != nil {
		return err
	}
	if hasPorts {
		d.Ports, err = parsePorts(ports)
	} else if d.Ports == nil {
		err = errors.New("a URL with this scheme needs a port")
	}
	return err
}

// readScheme returns the HOST[:PORTS] part of a rule or of a pasted URL.
func (d *Dest) readScheme(text string) (string, error) {
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		return text, nil
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "tcp":
		d.Proto = TCP
		return rest, nil
	case "udp":
		d.Proto = UDP
		return rest, nil
	case "http", "ws":
		d.Ports = []PortRange{{80, 80}}
	case "https", "wss":
		d.Ports = []PortRange{{443, 443}}
	case "ssh":
		d.Ports = []PortRange{{22, 22}}
	case "git":
		d.Ports = []PortRange{{9418, 9418}}
	case "postgres", "postgresql", "mysql", "redis", "mongodb", "amqp", "socks5", "socks5h":
		d.Ports = nil
	default:
		return "", fmt.Errorf("unknown scheme %q", scheme)
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	if strings.Contains(rest, "@") && scheme != "ssh" {
		return "", errors.New("leave out the user name and password")
	}
	return rest[strings.LastIndexByte(rest, '@')+1:], nil
}

func (d *Dest) readHost(host string) (err error) {
	switch {
	case host == "*":
	case strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":"):
		d.Net, err = parseNet(host[1 : len(host)-1])
	case strings.ContainsAny(host, ":[]"):
		err = errors.New("an IPv6 address or range goes in brackets, as in [2001:db8::/32]:443")
	case endsInNumber(host):
		d.Net, err = parseNet(host)
	default:
		host, d.Suffix = strings.CutPrefix(host, "*.")
		d.Name, err = ParseHostName(host)
	}
	return err
}

// endsInNumber reports whether resolvers may read host as an IPv4 address, as
// they do 0x7f.1 and 2130706433.
func endsInNumber(host string) bool {
	host, _, _ = strings.Cut(host, "/")
	host = strings.TrimSuffix(host, ".")
	last := strings.ToLower(host[strings.LastIndexByte(host, '.')+1:])
	if digits, hex := strings.CutPrefix(last, "0x"); hex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return last != "" && strings.Trim(last, "0123456789") == ""
}

func parseNet(text string) (netip.Prefix, error) {
	if !strings.Contains(text, "/") {
		addr, err := netip.ParseAddr(text)
		if err != nil || addr.Zone() != "" {
			return netip.Prefix{}, errors.New("not an address in the usual form, such as 192.0.2.1 or [2001:db8::1]")
		}
		addr = Reached(addr)
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	net, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return net, errors.New("not a range in the usual form, such as 192.0.2.0/24 or [2001:db8::/32]")
	case net != net.Masked():
		return net, fmt.Errorf("the range starts at %v", net.Masked())
	case net.IsSingleIP():
		return parseNet(net.Addr().String())
	case net.Addr().Is4In6():
		return netip.PrefixFrom(net.Addr().Unmap(), net.Bits()-96), nil
	}
	return net, nil
}

// ParseHostName checks a host name and returns it as rules hold it: in lower
// case, with no trailing dot.
func ParseHostName(name string) (string, error) {
	name = strings.TrimSuffix(name, ".")
	for _, c := range name {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_', c == '.':
		case c >= utf8.RuneSelf:
			return "", errors.New("the name is not ASCII; use its xn-- form")
		case c == '*':
			return "", errors.New("* stands alone or starts a name, as in *.example.com")
		case c == '/':
			return "", errors.New("a rule names a host, not a path")
		default:
			return "", fmt.Errorf("a name cannot contain %q", c)
		}
	}
	switch {
	case name == "":
		return "", errors.New("the host is missing")
	case len(name) > maxHostName:
		return "", fmt.Errorf("the name is longer than %d characters", maxHostName)
	case endsInNumber(name):
		return "", errors.New("a name cannot end in a number")
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxHostLabel {
			return "", fmt.Errorf("each part of a name, between dots, has 1 to %d characters", maxHostLabel)
		}
	}
	return strings.ToLower(name), nil
}

func parsePorts(text string) ([]PortRange, error) {
	if text == "*" {
		return []PortRange{everyPort()}, nil
	}
	var ranges []PortRange
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := parsePort(from)
		last, lastErr := parsePort(to)
		if err := cmp.Or(firstErr, lastErr); err != nil {
			return nil, err
		}
		if first > last {
			return nil, fmt.Errorf("the port range %s runs backwards", item)
		}
		ranges = append(ranges, PortRange{first, last})
	}
	return mergePorts(ranges), nil
}

func mergePorts(ranges []PortRange) []PortRange {
	slices.SortFunc(ranges, func(a, b PortRange) int { return cmp.Compare(a.First, b.First) })
	merged := ranges[:1]
	for _, r := range ranges[1:] {
		if last := &merged[len(merged)-1]; r.First-1 <= last.Last {
			last.Last = max(last.Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}
