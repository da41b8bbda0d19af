package rig

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Job is a command in the background, whose stdin and stdout we hold.
type Job struct {
	Process *os.Process
	Stdin   io.WriteCloser
	Stdout  *bufio.Reader
	Wait    func() Result

	box  *Box
	args []string
}

// Background is Start for a command that the test talks to.
func (b *Box) Background(cmd *exec.Cmd) *Job {
	b.Helper()
	from, to, err := os.Pipe() // unlike StdoutPipe, it outlasts Wait
	b.Must(err)
	b.Cleanup(func() { _ = from.Close() })
	stdin, err := cmd.StdinPipe()
	b.Must(err)
	cmd.Stdout = to
	wait := b.Start(cmd)
	b.Must(to.Close())
	return &Job{Process: cmd.Process, Stdin: stdin, Stdout: bufio.NewReader(from), Wait: wait, box: b, args: cmd.Args}
}

// Line waits for the job's next line.
func (j *Job) Line() string {
	j.box.Helper()
	line, err := j.Stdout.ReadString('\n')
	if err != nil {
		r := j.Wait()
		j.box.Fatalf("%q printed no line, and ended with status %d\n%s", j.args, r.Status, r.Stderr)
	}
	return strings.TrimSuffix(line, "\n")
}

// WantLine ends the test unless that line is want.
func (j *Job) WantLine(want string) {
	j.box.Helper()
	if got := j.Line(); got != want {
		j.box.Fatalf("%q printed %q, want %q", j.args, got, want)
	}
}

// Resume sends an empty line, to a job that waits for one.
func (j *Job) Resume() {
	j.box.Helper()
	_, err := io.WriteString(j.Stdin, "\n")
	j.box.Must(err)
}

// Signal signals the job's first process.
func (j *Job) Signal(sig syscall.Signal) {
	j.box.Helper()
	j.box.Must(j.Process.Signal(sig))
}

// HangUp closes the job's stdin, and waits for it.
func (j *Job) HangUp() Result {
	j.box.Helper()
	j.box.Must(j.Stdin.Close())
	return j.Wait()
}
