package egress

import (
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"time"
)

type action string

const (
	actionAttach  action = "attach" // logged only when a client is turned away
	actionAdopt   action = "adopt"
	actionLookup  action = "lookup"
	actionAdmit   action = "admit"
	actionConnect action = "connect"
)

// entry is one line of the broker's log.
type entry struct {
	Time      time.Time    `json:"time"`
	PID       int          `json:"pid"`
	UID       int          `json:"uid"`
	Action    action       `json:"action"`
	Name      string       `json:"name,omitempty"`
	Address   string       `json:"address,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Withheld  []netip.Addr `json:"withheld,omitempty"`
	Verdict   string       `json:"verdict"`
	Rule      string       `json:"rule,omitempty"` // an allow or, in a denial, a block
}

func (v verdict) entry(what action, address string) entry {
	e := entry{Action: what, Name: v.name, Address: address, Verdict: "deny"}
	if v.allowed {
		e.Verdict = "allow"
	}
	if v.rule != nil {
		e.Rule = v.rule.String()
	}
	return e
}

// decisionLog writes whole lines. A full disk does not stop the broker.
type decisionLog struct {
	mu      sync.Mutex
	out     io.Writer
	failure error
}

func (l *decisionLog) write(who peer, e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.out == nil {
		return
	}
	e.Time, e.PID, e.UID = time.Now().UTC(), who.pid, who.uid
	if err := json.NewEncoder(l.out).Encode(e); err != nil && l.failure == nil {
		l.failure = fmt.Errorf("the log is incomplete: %w", err)
	}
}

// close ends all writing and returns the first failure.
func (l *decisionLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out = nil
	return l.failure
}
