package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// kill sends SIGKILL to a command after a while, or once it says "ready" if the
// while is "ready". It waits for all that holds the command's stdout to go, and
// prints when it struck, and the last word that the command said.
func kill(after string, command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	began, lines, last := time.Now(), bufio.NewScanner(out), "nothing"
	if delay, err := time.ParseDuration(after); err == nil {
		span := syscall.NsecToTimespec(int64(delay))
		_ = syscall.Nanosleep(&span, nil) // time.Sleep would round up to a millisecond
	} else {
		for last != after && lines.Scan() {
			last = lines.Text()
		}
	}
	struck := time.Since(began)
	if err := cmd.Process.Kill(); err != nil {
		return err
	}
	for lines.Scan() {
		last = lines.Text()
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("it failed before it was killed: %w", err)
	}
	fmt.Println(struck, last)
	return nil
}
