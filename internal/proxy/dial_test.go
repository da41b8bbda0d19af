package proxy

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"gosandbox/internal/egress"
	"gosandbox/internal/spec"
)

// unplugged is a network on which no socket can be made.
type unplugged struct{ *names }

var errUnplugged = errors.New("unplugged")

func (unplugged) Socket(int, int) (int, error) { return -1, errUnplugged }

// FuzzTarget checks that no spelling of a target gets a name looked up that is not
// allowed, and that the client is answered in one line.
func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"allowed.test:80", "Allowed.test.:443", "other.test:80", "[::1%a]:1", "a\r\nb:80", "allowed.test@b:0"} {
		f.Add(seed)
	}
	rules := spec.Network{Allow: []spec.Dest{must(spec.ParseAllow("allowed.test"))}}
	host := &names{Gate: egress.Open()}
	s := &Server{gate: egress.Narrow(unplugged{host}, rules)}
	f.Fuzz(func(t *testing.T, target string) {
		host.asked = nil
		_, err := s.dial(t.Context(), target)
		if err == nil || strings.ContainsAny(err.Error(), "\r\n") {
			t.Fatalf("the error is %q", err)
		}
		if r, refused := errors.AsType[*refusal](err); refused && r.status == http.StatusBadRequest && host.asked != nil {
			t.Errorf("a malformed target had %q looked up", host.asked)
		}
		for _, name := range host.asked {
			if name != "allowed.test" {
				t.Errorf("%q was looked up", name)
			}
		}
	})
}
