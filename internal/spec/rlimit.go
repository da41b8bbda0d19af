package spec

import "golang.org/x/sys/unix"

// Rlimit is one resource limit.
type Rlimit struct {
	Resource int
	Cur, Max uint64
}

// OwnRlimit is this process's limit on a resource, or zero if it has no such limit.
func OwnRlimit(resource int) Rlimit {
	var own unix.Rlimit
	_ = unix.Getrlimit(resource, &own)
	return Rlimit{resource, own.Cur, own.Max}
}

// Under is r, lowered to other where that is lower.
func (r Rlimit) Under(other Rlimit) Rlimit {
	return Rlimit{r.Resource, min(r.Cur, other.Cur), min(r.Max, other.Max)}
}

// Raw is r as the kernel takes it.
func (r Rlimit) Raw() *unix.Rlimit { return &unix.Rlimit{Cur: r.Cur, Max: r.Max} }
