// Package group keeps a call's processes together: their groups, their
// signals, the terminal, and reaping them at the end.
package group

import (
	"sync/atomic"
	"time"
)

// Usage is what reaped processes have used.
type Usage struct {
	cpu, peak atomic.Int64
	parent    *Usage
}

// Part makes a Usage that also counts towards u.
func (u *Usage) Part() *Usage { return &Usage{parent: u} }

// CPU is their time, user and system.
func (u *Usage) CPU() time.Duration { return time.Duration(u.cpu.Load()) }

// Peak is the largest resident size of any one, in bytes.
func (u *Usage) Peak() int64 { return u.peak.Load() }

func (u *Usage) add(cpu time.Duration, resident int64) {
	for ; u != nil; u = u.parent {
		u.cpu.Add(int64(cpu))
		u.peak.Store(max(u.peak.Load(), resident))
	}
}
