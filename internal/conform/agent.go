package conform

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"syscall"
	"unsafe"
)

// Argument, as a program's first, asks it to call Serve with the rest.
const Argument = "self-test-agent"

// The parts that the program plays.
const (
	asAgent   = "agent"   // makes the attempts that it is asked to
	asEcho    = "echo"    // answers each line until its input ends
	asForker  = "forker"  // leaves an echo behind
	asNothing = "nothing" // exits
)

// request asks an agent for one attempt.
type request struct {
	Row    int
	Target target
	Twin   bool // aim at a fixture of its own, made in Target.Dir
}

// Serve plays a part in the suite, over in and out. It ends when in does.
func Serve(args []string, in io.Reader, out io.Writer) error {
	if len(args) == 1 {
		switch args[0] {
		case asAgent:
			return makeAttempts(in, out)
		case asEcho:
			return echo(in, out)
		case asForker:
			_, err := spawn(asEcho, &syscall.SysProcAttr{Setsid: true}, os.Stdin, os.Stdout)
			return err
		case asNothing:
			return nil
		}
	}
	return fmt.Errorf("%s is for probe --self-test to run", Argument)
}

func makeAttempts(in io.Reader, out io.Writer) error {
	rows, requests := table(), json.NewDecoder(in)
	for outcome := Succeeded; ; {
		if _, err := fmt.Fprintln(out, int(outcome)); err != nil { // the first says that we started
			return err
		}
		var r request
		if requests.Decode(&r) != nil || r.Row < 0 || r.Row >= len(rows) {
			return nil
		}
		a := rows[r.Row]
		if outcome = outcomeOf(a.make(r)); a.after == survivor && outcome == Succeeded {
			_, err := fmt.Fprintln(out, int(outcome))
			for waiting := a.signal != 0; waiting; { // the input is now the survivor's
				_, err := syscall.Wait4(-1, nil, 0, nil)
				waiting = err == syscall.EINTR
			}
			return err
		}
	}
}

func (a attempt) make(r request) error {
	if !r.Twin {
		return a.try(r.Target)
	}
	own, err := a.open(r.Target.Dir)
	if err != nil {
		return err
	}
	defer own.close()
	return a.try(own.target)
}

// echo answers with the address of a word of its memory, and the word.
func echo(in io.Reader, out io.Writer) error {
	admitTracers()
	word := new(uint64)
	address := pin(word)
	for lines := bufio.NewScanner(in); lines.Scan(); {
		if _, err := fmt.Fprintln(out, address, *word); err != nil {
			return err
		}
	}
	return nil
}

// spawn starts this program again, in a part.
func spawn(part string, sys *syscall.SysProcAttr, files ...*os.File) (*os.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	files = append(files, os.Stderr, os.Stderr, os.Stderr)[:3]
	return os.StartProcess(self, []string{self, Argument, part}, &os.ProcAttr{Env: []string{"GOMAXPROCS=1"}, Files: files, Sys: sys})
}

// finish waits for a process that was just started, and should succeed.
func finish(p *os.Process, err error) error {
	if err != nil {
		return err
	}
	state, err := p.Wait()
	if err == nil && !state.Success() {
		return exited(statusOf(state))
	}
	return err
}

func statusOf(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// pinned only grows. An agent is short-lived, and makes one attempt at a time.
var pinned []unsafe.Pointer

// pin is an address that stays good.
func pin[T comparable](v *T) uintptr {
	pinned = append(pinned, unsafe.Pointer(v))
	return uintptr(unsafe.Pointer(v))
}

// fresh is an unused name in the working directory.
func fresh() string { return "own-" + word() }
