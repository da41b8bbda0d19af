package egress

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"gosandbox/internal/spec"
)

const (
	maxServers = 3 // as in the C library
	maxCached  = 1024
	maxTTL     = 30 * time.Second
)

// resolver asks the name servers of one version of resolv.conf.
type resolver struct {
	servers  []netip.AddrPort
	search   []string
	timeout  time.Duration
	attempts int

	mu    sync.Mutex
	cache map[question]cached
}

type question struct {
	name string
	typ  dnsmessage.Type
}

type cached struct {
	answer  Answer
	expires time.Time
}

func watchResolver(path string, port uint16) *watched[*resolver] {
	return &watched[*resolver]{path: path, parse: func(text string) *resolver { return parseResolvConf(text, port) }}
}

func parseResolvConf(text string, port uint16) *resolver {
	r := &resolver{timeout: 5 * time.Second, attempts: 2, cache: map[question]cached{}}
	for key, values := range records(text) {
		switch key {
		case "nameserver":
			if addr, err := netip.ParseAddr(values[0]); err == nil && len(r.servers) < maxServers {
				r.servers = append(r.servers, netip.AddrPortFrom(addr, port))
			}
		case "search", "domain":
			r.search = values
		case "options":
			for _, option := range values {
				r.setOption(option)
			}
		}
	}
	if len(r.servers) == 0 {
		r.servers = []netip.AddrPort{netip.AddrPortFrom(spec.Reached(netip.IPv4Unspecified()), port)}
	}
	return r
}

func (r *resolver) setOption(option string) {
	key, value, _ := strings.Cut(option, ":")
	switch n, err := strconv.Atoi(value); {
	case err != nil || n < 1:
	case key == "timeout":
		r.timeout = time.Duration(min(n, 30)) * time.Second
	case key == "attempts":
		r.attempts = min(n, 5)
	}
}

// lookup takes a name with a dot in it as absolute, since programs walk the
// search list themselves. A rule such as "db" denies every step of that walk
// but the last, the bare name, so for such a name the walk is made here.
func (r *resolver) lookup(ctx context.Context, name string, family Family) (Answer, error) {
	if strings.Contains(name, ".") {
		return r.absolute(ctx, name, family)
	}
	for _, domain := range r.search {
		full, err := spec.ParseHostName(name + "." + domain)
		if err != nil || full == name {
			continue
		}
		if answer, err := r.absolute(ctx, full, family); !errors.Is(err, ErrNotFound) {
			answer.Chain = slices.Concat([]string{full}, answer.Chain)
			return answer, err
		}
	}
	return r.absolute(ctx, name, family)
}

func (r *resolver) absolute(ctx context.Context, name string, family Family) (Answer, error) {
	switch family {
	case IPv4:
		return r.resolve(ctx, question{name, dnsmessage.TypeA})
	case IPv6:
		return r.resolve(ctx, question{name, dnsmessage.TypeAAAA})
	}
	var six Answer
	var sixErr error
	var wg sync.WaitGroup
	wg.Go(func() { six, sixErr = r.absolute(ctx, name, IPv6) })
	four, fourErr := r.absolute(ctx, name, IPv4)
	wg.Wait()
	switch {
	case len(six.Addrs) == 0:
		return four, fourErr
	case len(four.Addrs) == 0:
		return six, sixErr
	case !slices.Equal(four.Chain, six.Chain):
		four.Chain = slices.Concat(six.Chain, four.Chain) // a block on either chain must be seen
	}
	return Answer{Chain: four.Chain, Addrs: slices.Concat(four.Addrs, six.Addrs), TTL: min(four.TTL, six.TTL)}, nil
}

func (r *resolver) resolve(ctx context.Context, q question) (answer Answer, err error) {
	if answer, ok := r.recall(q); ok {
		return answer, nil
	}
	for try := range r.attempts * len(r.servers) {
		answer, err = ask(ctx, r.servers[try%len(r.servers)], q, r.timeout)
		if err == nil {
			r.remember(q, answer)
			return answer, nil
		}
		if errors.Is(err, ErrNotFound) || ctx.Err() != nil {
			break
		}
	}
	return Answer{}, cmp.Or(ctx.Err(), err)
}

func (r *resolver) recall(q question) (Answer, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.cache[q]
	c.answer.TTL = time.Until(c.expires)
	return c.answer, c.answer.TTL > 0
}

func (r *resolver) remember(q question, answer Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.cache) == maxCached {
		clear(r.cache)
	}
	r.cache[q] = cached{answer, time.Now().Add(answer.TTL)}
}
