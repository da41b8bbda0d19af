package egress

import (
	"context"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const (
	hostsPath      = "/etc/hosts"
	resolvConfPath = "/etc/resolv.conf"
	DNSPort        = 53 // on which name servers listen
)

// host is this process's own network, with no rules.
type host struct {
	hosts    *watched[hostsFile]
	resolver *watched[*resolver]
}

func systemHost() *host {
	return &host{watchHosts(hostsPath), watchResolver(resolvConfPath, DNSPort)}
}

func (h *host) gate(p *policy) *gate { return newGate(h, h.hosts, p) }

func (*host) Socket(domain, typ int) (int, error) { return newSocket(domain, typ) }

func (*host) Admit(spec.Proto, netip.AddrPort) error { return nil }

func (*host) Connect(fd int, _ spec.Proto, to netip.AddrPort) error {
	// Where an unspecified address leads depends on how the socket is bound,
	// so dial the loopback address that it was judged as.
	reached := spec.Reached(to.Addr())
	if to.Addr().Is4() {
		return unix.Connect(fd, &unix.SockaddrInet4{Addr: reached.As4(), Port: int(to.Port())})
	}
	sa := &unix.SockaddrInet6{Addr: reached.As16(), Port: int(to.Port())}
	if zone := to.Addr().Zone(); zone != "" {
		id, err := strconv.ParseUint(zone, 10, 32)
		if err != nil {
			return unix.EINVAL
		}
		sa.ZoneId = uint32(id)
	}
	return unix.Connect(fd, sa)
}

func (h *host) Lookup(ctx context.Context, name string, family Family) (Answer, error) {
	if family == 0 {
		return Answer{}, nil
	}
	if answer, ok := h.hosts.current().lookup(name, family); ok {
		return answer, nil
	}
	return h.resolver.current().lookup(ctx, name, family)
}
