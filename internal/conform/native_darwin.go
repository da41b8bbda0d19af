package conform

import "golang.org/x/sys/unix"

// denied is Seatbelt's answer to everything.
const denied = unix.EPERM

// native is the attempts that only this system knows.
func native() []attempt { return nil }

func admitTracers() {}

func describeProcess(int) string { return "" }
