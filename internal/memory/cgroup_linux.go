package memory

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

const (
	cgroupPrefix = "gosandbox-"
	mostPids     = 1 << 22 // PID_MAX_LIMIT, above which pids.max is invalid
	// drainTimeout bounds the wait for killed processes, which a dead file
	// server can hold for ever. A later run then sweeps the cgroup.
	drainTimeout = 5 * time.Second
)

// ownedDir is a cgroup that we made. The lock tells other runs that its owner
// is alive, in whichever pid namespace.
type ownedDir struct {
	path string
	lock int
}

func lockDir(path string) (*ownedDir, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = unix.Access(path, unix.F_OK)
	}
	if err != nil {
		closeFD(fd)
		return nil, err
	}
	return &ownedDir{path, fd}, nil
}

func makeDir(parent string) (d *ownedDir, err error) {
	for range 8 { // another run's sweep can come between making and locking
		path := parent + "/" + cgroupPrefix + strconv.FormatUint(rand.Uint64(), 36)
		if err = unix.Mkdir(path, 0o755); err != nil {
			break
		}
		if d, err = lockDir(path); err == nil {
			return d, nil
		}
		_ = unix.Rmdir(path)
	}
	return nil, fmt.Errorf("making a cgroup under %q: %w", parent, err)
}

// remove leaves a cgroup that holds a process: the kernel refuses.
func (d *ownedDir) remove() {
	_ = unix.Rmdir(d.path)
	closeFD(d.lock)
}

// sweep removes the empty cgroups whose owners are gone. It kills nothing,
// because a command run with --exec has no owner either.
func sweep(parent string) {
	for _, name := range listDir(parent) {
		if strings.HasPrefix(name, cgroupPrefix) {
			if d, err := lockDir(parent + "/" + name); err == nil {
				d.remove()
			}
		}
	}
}

// cgroup is the cgroup of one call.
type cgroup struct {
	limits spec.Limits
	site   site
	dir    *ownedDir
	leaf   *ownedDir // where we went to vacate the site

	procs, cpuStat, memoryEvents, pidsEvents int
}

func newCgroup(s site, l spec.Limits) (*cgroup, error) {
	c := &cgroup{limits: l, site: s, procs: -1, cpuStat: -1, memoryEvents: -1, pidsEvents: -1}
	sweep(s.dir)
	for _, step := range [...]func() error{c.enableControllers, c.create, c.limitMemory, c.limitPids, c.limitCPUs} {
		if err := step(); err != nil {
			c.remove()
			return nil, err
		}
	}
	return c, nil
}

func (c *cgroup) enableControllers() (err error) {
	if c.site.vacate {
		if c.leaf, err = makeDir(c.site.dir); err != nil {
			return err
		}
		if err = writeFile(c.leaf.path+"/cgroup.procs", "0"); err != nil {
			return err
		}
	}
	return c.switchControllers("+")
}

func (c *cgroup) switchControllers(sign string) error {
	if len(c.site.enable) == 0 {
		return nil
	}
	return writeFile(c.site.dir+"/cgroup.subtree_control", sign+strings.Join(c.site.enable, " "+sign))
}

func (c *cgroup) create() (err error) {
	if c.dir, err = makeDir(c.site.dir); err == nil {
		c.procs, err = c.open("cgroup.procs", unix.O_WRONLY)
	}
	if err == nil { // now, as a command can use up our descriptors
		c.cpuStat, err = c.open("cpu.stat", unix.O_RDONLY)
	}
	return err
}

func (c *cgroup) limitMemory() (err error) {
	if c.limits.Memory == 0 {
		return nil
	}
	// With swap, memory.max would only push pages out.
	err = c.write("memory.swap.max", "0")
	if errors.Is(err, unix.ENOENT) && field(readFile("/proc/meminfo"), "SwapTotal:") == 0 {
		err = nil
	}
	err = cmp.Or(err, c.write("memory.max", strconv.FormatInt(c.limits.Memory, 10)), c.write("memory.oom.group", "1"))
	if err == nil {
		c.memoryEvents, err = c.open("memory.events", unix.O_RDONLY)
	}
	return err
}

func (c *cgroup) limitPids() (err error) {
	if c.limits.Pids == 0 {
		return nil
	}
	if err = c.write("pids.max", strconv.Itoa(min(c.limits.Pids, mostPids))); err == nil {
		c.pidsEvents, err = c.open("pids.events", unix.O_RDONLY)
	}
	return err
}

func (c *cgroup) limitCPUs() error {
	if c.limits.CPUs == 0 {
		return nil
	}
	period := 100_000.0 // microseconds
	if c.limits.CPUs < 0.01 {
		period *= 10 // the kernel takes no quota under a millisecond
	}
	return c.write("cpu.max", fmt.Sprintf("%.0f %.0f", c.limits.CPUs*period, period))
}

func (c *cgroup) write(file, text string) error { return writeFile(c.dir.path+"/"+file, text) }

func (c *cgroup) open(file string, access int) (int, error) {
	fd, err := unix.Openat(c.dir.lock, file, access|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("opening %s of %q: %w", file, c.dir.path, err)
	}
	return fd, nil
}

func (c *cgroup) cpuTime() time.Duration {
	return time.Duration(field(readFD(c.cpuStat), "usage_usec ")) * time.Microsecond
}

// alarms may hold -1, which poll skips.
func (c *cgroup) alarms() []unix.PollFd {
	return []unix.PollFd{
		{Fd: int32(c.memoryEvents), Events: unix.POLLPRI},
		{Fd: int32(c.pidsEvents), Events: unix.POLLPRI},
	}
}

func (c *cgroup) check() (*Breach, time.Duration) {
	switch {
	case c.limits.Memory > 0 && field(readFD(c.memoryEvents), "oom ") > 0:
		return memoryBreach(c.limits, spec.ByCgroup), 0
	case c.limits.Pids > 0 && field(readFD(c.pidsEvents), "max ") > 0:
		return pidsBreach(c.limits, spec.ByCgroup), 0
	case c.limits.CPUTime == 0:
		return nil, time.Hour
	}
	left := c.limits.CPUTime - c.cpuTime()
	if left <= 0 {
		return cpuTimeBreach(c.limits, spec.ByCgroup), 0
	}
	return nil, cpuWait(left)
}

func (c *cgroup) finish(u *Usage) {
	c.drain()
	breach, _ := c.check()
	u.Breach = cmp.Or(u.Breach, breach)
	u.PeakMemory = max(u.PeakMemory, leadingNumber(readFile(c.dir.path+"/memory.peak")))
	u.CPUTime = max(u.CPUTime, c.cpuTime())
	c.remove()
}

// drain kills what is left in the cgroup and waits for it to go.
func (c *cgroup) drain() {
	events, err := c.open("cgroup.events", unix.O_RDONLY)
	if err != nil {
		return
	}
	defer closeFD(events)
	deadline := time.Now().Add(drainTimeout)
	for field(readFD(events), "populated ") > 0 && time.Now().Before(deadline) && c.write("cgroup.kill", "1") == nil {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events), Events: unix.POLLPRI}}, 100)
	}
}

// remove undoes as much as newCgroup did.
func (c *cgroup) remove() {
	for _, fd := range [...]int{c.procs, c.cpuStat, c.memoryEvents, c.pidsEvents} {
		if fd >= 0 {
			closeFD(fd)
		}
	}
	if c.dir != nil {
		c.dir.remove()
	}
	if c.leaf == nil {
		return
	}
	// Any cgroup beside the leaf may rely on the controllers now. Then we stay,
	// and the leaf is swept later.
	if field(readFile(c.site.dir+"/cgroup.stat"), "nr_descendants ") == 1 && c.switchControllers("-") == nil {
		_ = writeFile(c.site.dir+"/cgroup.procs", "0")
	}
	c.leaf.remove()
}
