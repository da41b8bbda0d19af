package socket

import (
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// FuzzAddress checks that an address which we write anew leads where the one that
// was judged did.
func FuzzAddress(f *testing.F) {
	f.Add([]byte(ipAddress(unix.AF_INET, netip.MustParseAddrPort("0.0.0.0:80"))))
	f.Add([]byte(ipAddress(unix.AF_INET6, netip.MustParseAddrPort("192.0.2.1:80"))))
	f.Add([]byte(ipAddress(unix.AF_INET6, netip.MustParseAddrPort("[fe80::1%2]:80"))))
	f.Add([]byte(pathAddress("/run/a\x00b")))
	f.Add([]byte(pathAddress("\x00a\x00b")))
	f.Fuzz(func(t *testing.T, raw []byte) {
		a := address(raw[:len(raw):len(raw)])
		// readAddress lets no shorter one through.
		if a.family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4 || a.family() == unix.AF_INET6 && len(a) >= minInet6 {
			to := a.reached()
			again := ipAddress(a.family(), to).reached()
			if to.Addr().Is4In6() || to.Addr().IsUnspecified() || again.Port() != to.Port() || again.Addr().WithZone("") != to.Addr().WithZone("") {
				t.Errorf("%v comes back as %v", to, again)
			}
		}
		name, abstract := a.unixName()
		if abstract && name[1:] != string(raw[3:]) || !abstract && strings.Contains(name, "\x00") || a.family() != unix.AF_UNIX && name != "" {
			t.Errorf("the name %q, abstract: %v", name, abstract)
		}
	})
}
