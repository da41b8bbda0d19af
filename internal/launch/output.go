package launch

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
	"gosandbox/internal/wire"
)

// budget is the bytes that stdout and stderr may still carry.
type budget struct {
	parent *budget // the call's, if this is a member's
	spent  func()

	mu   sync.Mutex
	left int64
}

// take returns how many of n bytes may pass, and ends the call if that is not all.
func (b *budget) take(n int) int {
	if b == nil {
		return n
	}
	b.mu.Lock()
	own := int(min(int64(n), b.left))
	b.left -= int64(own)
	b.mu.Unlock()
	if own < n {
		b.spent()
	}
	return b.parent.take(own)
}

// pump copies a pipe to the caller's stream, within a budget.
type pump struct {
	from, to int

	mu        sync.Mutex // held for a read, so that no byte is counted twice
	read      int64
	done      bool
	delivered atomic.Int64 // of those read, counting any that were over budget
}

// meter puts pipes in place of stdout and stderr. If those are one file they
// get one pipe, which keeps their order. It returns the ends to close once the
// command has them.
func (c *call) meter(fds []spec.PassFD) (metered []spec.PassFD, ends []int, err error) {
	if c.output == nil {
		return fds, nil, nil
	}
	metered = slices.Clone(fds)
	endOf := map[[2]uint64]int{}
	for i, fd := range metered {
		var st unix.Stat_t
		if fd.To != unix.Stdout && fd.To != unix.Stderr || unix.Fstat(fd.From, &st) != nil {
			continue
		}
		file := [2]uint64{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is 32 bits on macOS
		if _, shared := endOf[file]; !shared {
			p, end, err := newPump(fd.From)
			if err != nil {
				wire.CloseAll(ends)
				for _, p := range c.pumps {
					p.close()
				}
				return nil, nil, err
			}
			c.pumps, ends, endOf[file] = append(c.pumps, p), append(ends, end), end
		}
		metered[i].From = endOf[file]
	}
	return metered, ends, nil
}

func newPump(stream int) (p *pump, end int, err error) {
	ends, err := wire.Pipe()
	if err != nil {
		return nil, -1, err
	}
	p = &pump{from: ends[0]}
	if p.to, err = unix.FcntlInt(uintptr(stream), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		wire.CloseAll(ends[:])
		return nil, -1, err
	}
	return p, ends[1], nil
}

// run copies until either end closes. If the reader goes, the command gets
// SIGPIPE as it would have.
func (p *pump) run(b *budget) {
	defer p.close()
	buffer := make([]byte, 64<<10)
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(p.from), Events: unix.POLLIN}}, -1); err != nil {
			continue
		}
		p.mu.Lock()
		n, _ := unix.Read(p.from, buffer)
		p.read += int64(max(n, 0))
		p.mu.Unlock()
		if n <= 0 || writeAll(p.to, buffer[:b.take(n)]) != nil {
			return
		}
		p.delivered.Add(int64(n))
	}
}

func (p *pump) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	wire.CloseAll([]int{p.from, p.to})
	p.done = true
}

// written is how many bytes have entered the pipe, and zero once it is closed.
func (p *pump) written() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done {
		return 0
	}
	queued, _ := unix.IoctlGetInt(p.from, queuedBytes)
	return p.read + int64(queued)
}

// flush waits until all that has been written so far is delivered. Once there
// is a hurry, the reader has only the grace in which to take it.
func (p *pump) flush(hurry func() bool) {
	target, calm := p.written(), time.Now()
	for wait := 50 * time.Microsecond; p.delivered.Load() < min(target, p.written()); wait = min(2*wait, 20*time.Millisecond) {
		if !hurry() {
			calm = time.Now()
		} else if time.Since(calm) > grace {
			return
		}
		time.Sleep(wait)
	}
}
