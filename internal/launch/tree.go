package launch

import (
	"golang.org/x/sys/unix"

	"gosandbox/internal/memory"
)

// processes is all that a call has started, however far they have strayed.
type processes interface {
	memory.Tree
	// Peak is the most memory that any one of the reaped had.
	Peak() int64
	Signal(unix.Signal)
	// Kill kills them, and End also waits until they are gone.
	Kill()
	End()
	// Detach leaves them running.
	Detach()
	// Release waits until a member's have ended, and frees what they held.
	Release()
	// Member is the group that a member's first process is in, and what signals it.
	Member(pid int) (group int, signal func(unix.Signal))
}
