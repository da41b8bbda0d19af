package egress

import (
	"container/list"
	"net/netip"
	"slices"
	"sync"
)

const (
	maxHandedOut     = 8192 // pairs of a name and an address, for each gate
	maxNamesForOneIP = 32
)

// handedOut remembers the addresses that look-ups returned. Programs keep them
// past any TTL, so only lack of room removes one: the least recently used.
type handedOut struct {
	mu     sync.Mutex
	byAge  list.List                 // oldest first
	byAddr map[netip.Addr][]*handout // each oldest first
}

type handout struct {
	route
	addr  netip.Addr
	place *list.Element
}

func (t *handedOut) add(addr netip.Addr, r route) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byAddr == nil {
		t.byAddr = map[netip.Addr][]*handout{}
	}
	switch same := t.find(addr, r.name); {
	case same != nil:
		t.remove(same)
	case len(t.byAddr[addr]) == maxNamesForOneIP:
		t.remove(t.byAddr[addr][0])
	case t.byAge.Len() == maxHandedOut:
		t.remove(t.byAge.Front().Value.(*handout))
	}
	h := &handout{route: r, addr: addr}
	h.place = t.byAge.PushBack(h)
	t.byAddr[addr] = append(t.byAddr[addr], h)
}

// touch keeps an address that is in use from being forgotten.
func (t *handedOut) touch(addr netip.Addr, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.find(addr, name); h != nil {
		t.byAge.MoveToBack(h.place)
	}
}

// routes returns the ways to addr, newest first.
func (t *handedOut) routes(addr netip.Addr) (routes []route) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range slices.Backward(t.byAddr[addr]) {
		routes = append(routes, h.route)
	}
	return routes
}

func (t *handedOut) lastName(addr netip.Addr) string {
	if routes := t.routes(addr); len(routes) > 0 {
		return routes[0].name
	}
	return ""
}

func (t *handedOut) find(addr netip.Addr, name string) *handout {
	for _, h := range t.byAddr[addr] {
		if h.name == name {
			return h
		}
	}
	return nil
}

func (t *handedOut) remove(h *handout) {
	t.byAge.Remove(h.place)
	t.byAddr[h.addr] = slices.DeleteFunc(t.byAddr[h.addr], func(other *handout) bool { return other == h })
	if len(t.byAddr[h.addr]) == 0 {
		delete(t.byAddr, h.addr)
	}
}
