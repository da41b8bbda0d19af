// Command limithog touches as many MiB as its argument says, prints "ready", and
// keeps them until its standard input closes.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	block := make([]byte, size<<20)
	for i := 0; i < len(block); i += 4096 {
		block[i] = 1
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(block)
}
