// Command load is the work that the benchmarks run inside a sandbox and outside.
package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	args := os.Args[2:]
	switch os.Args[1] {
	case "chmod", "fchmod":
		chmod(os.Args[1] == "fchmod", args[0], args[1])
	case "storm":
		storm()
	case "threads":
		for range 5000 {
			var ended sync.WaitGroup
			ended.Go(runtime.LockOSThread) // the thread ends with the goroutine
			ended.Wait()
		}
	case "fill":
		fill(args[0])
	case "serve":
		serve(args[0])
	case "connect":
		each(args[0], 3200, func(int) func() { return func() { reset(dial(args[1])) } })
	case "visit":
		fd := dial(args[0])
		time.Sleep(time.Second) // so that all the runs are there at once
		reset(fd)
	case "stream":
		stream(args[0])
	case "allocate":
		allocate(args[0])
	case "touched":
		fmt.Println(binary.NativeEndian.Uint64(get(os.ReadFile(args[0]))))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

// each shares some calls among threads, and prints the seconds that one takes.
func each(threads string, calls int, prepare func(thread int) (call func())) {
	n := get(strconv.Atoi(threads))
	runtime.GOMAXPROCS(n + 1)
	var all sync.WaitGroup
	start := time.Now()
	for thread := range n {
		all.Go(func() {
			call := prepare(thread)
			for range calls / n {
				call()
			}
		})
	}
	all.Wait()
	fmt.Println(time.Since(start).Seconds() / float64(calls))
}

func chmod(byDescriptor bool, threads, name string) {
	each(threads, 16000, func(thread int) func() {
		path := fmt.Sprint(name, thread)
		fd := get(unix.Open(path, unix.O_CREAT|unix.O_WRONLY, 0o644))
		if byDescriptor {
			return func() { must(unix.Fchmod(fd, 0o644)) }
		}
		return func() { must(unix.Chmod(path, 0o644)) }
	})
}

// storm prints the share of calls that a signal interrupts.
func storm() {
	runtime.LockOSThread()
	var action struct{ handler, flags, restorer, mask uintptr }
	const saRestart = 0x10000000
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGALRM), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	action.flags &^= saRestart
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGALRM), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
	must(os.WriteFile("file", nil, 0o644))
	tid := unix.Gettid()
	go func() {
		for {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 950e3}, nil)
			must(unix.Tgkill(unix.Getpid(), tid, unix.SIGALRM))
		}
	}()
	const calls = 50000
	interrupted := 0
	for range calls {
		if err := unix.Chmod("file", 0o644); err == unix.EINTR {
			interrupted++
		} else {
			must(err)
		}
	}
	fmt.Println(float64(interrupted) / calls)
}

// fill makes files, and prints the time at which it was done.
func fill(top string) {
	for i := range 100000 {
		dir := fmt.Sprint(top, "/", i/1000)
		if i%1000 == 0 {
			must(os.MkdirAll(dir, 0o755))
		}
		must(unix.Mknod(fmt.Sprint(dir, "/", i), unix.S_IFREG|0o644, 0))
	}
	fmt.Printf("%f\n", float64(time.Now().UnixNano())/1e9)
}

// serve drains connections on loopback, and writes its address to a file.
func serve(file string) {
	listener := get(net.Listen("tcp4", "127.0.0.1:0"))
	must(os.WriteFile(file+".new", []byte(listener.Addr().String()), 0o644))
	must(os.Rename(file+".new", file))
	for {
		conn := get(listener.Accept())
		go func() {
			if _, err := conn.Read(make([]byte, 1)); err == nil {
				_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, 256<<10))
			}
			_ = conn.Close()
		}()
	}
}

func dial(server string) int {
	to := netip.MustParseAddrPort(server)
	fd := get(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	must(unix.Connect(fd, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}))
	return fd
}

// reset closes without leaving the port in TIME_WAIT.
func reset(fd int) {
	must(unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}))
	must(unix.Close(fd))
}

func stream(server string) {
	start, buffer, fd := time.Now(), make([]byte, 128<<10), dial(server)
	for sent := 0; sent < 1<<30; {
		sent += get(unix.Write(fd, buffer))
	}
	must(unix.Shutdown(fd, unix.SHUT_WR))
	get(unix.Read(fd, buffer))
	fmt.Println(time.Since(start).Seconds())
}

// allocate touches up to 2 GiB of huge pages from every core, and counts the
// MiB in a file, where the count outlives it.
func allocate(file string) {
	const hugePage, bound = 2 << 20, 2 << 30
	must(os.WriteFile(file, make([]byte, 8), 0o644))
	shared := get(unix.Mmap(get(unix.Open(file, unix.O_RDWR, 0)), 0, 8, unix.PROT_WRITE, unix.MAP_SHARED))
	touched := (*atomic.Uint64)(unsafe.Pointer(&shared[0]))
	var all sync.WaitGroup
	for range runtime.NumCPU() {
		all.Go(func() {
			memory := get(unix.Mmap(-1, 0, bound/runtime.NumCPU()/hugePage*hugePage, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
			_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
			for ; len(memory) > 0; memory = memory[hugePage:] {
				must(unix.Madvise(memory[:hugePage], unix.MADV_POPULATE_WRITE))
				touched.Add(hugePage >> 20)
			}
		})
	}
	all.Wait()
}
