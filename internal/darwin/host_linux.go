package darwin

import (
	"os"
	"strconv"
)

const terminalPrefix = "/dev/pts/"

func pathOf(fd int) string {
	name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return name
}

// onDisk has nothing to do where a canonical path has one spelling.
func onDisk(name string) string { return name }
