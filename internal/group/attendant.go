package group

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Job is a command in a process group other than ours.
type Job struct {
	Group  int
	Signal func(unix.Signal)
	// Freeze, if set, stops or continues all the rest of the command's tree.
	// While we are stopped nobody watches its limits.
	Freeze func(unix.Signal)
}

// Attendant makes a job behave as if it stood in our place: it forwards our
// signals, lends it the terminal when it needs that, and stops when it does.
// The job is in no group of our caller's, so each signal reaches it once.
type Attendant struct {
	followed chan struct{}

	mu        sync.Mutex
	job       Job
	tty       terminal
	lent      bool // the job has the terminal
	suspended bool // we were asked to stop
	resumed   bool // the next SIGCONT has been passed on already
	finished  bool
}

// Attend starts catching signals, which wait until there is a job.
func Attend() *Attendant {
	// These could end the job, or be lost on it, from its first instruction on.
	catch(unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGTSTP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM)
	return &Attendant{followed: make(chan struct{})}
}

// Follow names the job.
func (a *Attendant) Follow(job Job) {
	catch(unix.SIGWINCH, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT)
	a.mu.Lock()
	close(a.followed)
	go caught(a.received)
	defer a.mu.Unlock()
	a.job = job
	// When we are the whole foreground job, nobody else can want the terminal.
	// Waiting for the job to stop would miss programs that catch SIGTTIN.
	if own := unix.Getpgrp(); own == unix.Getpid() && job.Group != 0 && standardStreamsShow(own) {
		a.lent = a.tty.give(job.Group)
	}
}

// asksToStop reports whether sig is a stop that can be caught.
//
//go:nosplit
func asksToStop(sig unix.Signal) bool {
	return sig == unix.SIGTSTP || sig == unix.SIGTTIN || sig == unix.SIGTTOU
}

func (a *Attendant) received(sig unix.Signal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.finished, asksToStop(sig) && calledOff():
	case sig == unix.SIGTTIN || sig == unix.SIGTTOU:
		// Another part of our caller's job, a pager perhaps, wants the terminal.
		if a.reclaim() {
			a.resumed = true
			_ = unix.Kill(-unix.Getpgrp(), unix.SIGCONT)
		} else {
			a.suspended = true
			a.job.Signal(sig)
		}
	case sig == unix.SIGCONT && a.resumed:
		a.resumed = false
	default:
		a.suspended = sig == unix.SIGTSTP || a.suspended && sig != unix.SIGCONT
		a.job.Signal(sig)
	}
}

// Stopped is told that the job's first process has stopped.
func (a *Attendant) Stopped(sig unix.Signal) {
	<-a.followed
	a.mu.Lock()
	defer a.mu.Unlock()
	foreground := a.tty.foreground()
	wantsTerminal := (sig == unix.SIGTTIN || sig == unix.SIGTTOU) && foreground != 0 && !a.suspended
	switch {
	case a.finished:
	case wantsTerminal && (foreground == unix.Getpgrp() || foreground == a.job.Group):
		a.lent = a.tty.give(a.job.Group)
		a.job.Signal(unix.SIGCONT)
	case a.suspended || a.lent || foreground != 0 && sig != unix.SIGSTOP:
		a.mirror(sig, foreground, wantsTerminal)
	}
	// Any other stop is left to whoever caused it, and our limits go on.
}

// mirror stops as the job did, and continues it when we are continued.
func (a *Attendant) mirror(sig unix.Signal, foreground int, wantsTerminal bool) {
	if a.job.Freeze != nil {
		a.job.Freeze(unix.SIGSTOP)
		defer a.job.Freeze(unix.SIGCONT)
	}
	hadTerminal := a.reclaim()
	if sig == unix.SIGSTOP {
		sig = unix.SIGTSTP // which the kernel drops if no shell could continue us
	}
	// The terminal told only the job's group, and the shell waits for all of ours.
	runtime.LockOSThread() // which is slow, so it comes before the last look
	if !a.suspended || !calledOff() {
		raise(sig, (hadTerminal || wantsTerminal) && !a.suspended)
	}
	runtime.UnlockOSThread()
	a.suspended, a.resumed = false, true
	inForeground := a.tty.foreground() == unix.Getpgrp()
	if hadTerminal && inForeground {
		a.lent = a.tty.give(foreground)
	} else if wantsTerminal && !inForeground {
		time.Sleep(50 * time.Millisecond) // it will stop again; do not spin
	}
	a.job.Signal(unix.SIGCONT)
}

// reclaim takes back a terminal that we lent.
func (a *Attendant) reclaim() bool {
	lent := a.lent
	if lent {
		a.lent = false
		a.tty.give(unix.Getpgrp())
	}
	return lent
}

// Finish returns the terminal once the job is gone, and reports whether the job
// had it. A shell takes it unasked, and leaves it with an empty group if killed.
func (a *Attendant) Finish() (hadTerminal bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finished = true
	if foreground := a.tty.foreground(); foreground > 1 && unix.Kill(-foreground, 0) == unix.ESRCH {
		a.lent = true
	}
	return a.reclaim()
}

// Interrupt ends this process by SIGINT, so that a script stops. If the job had
// the terminal, the rest of our group has not heard of the Ctrl-C yet.
func Interrupt(hadTerminal bool) { raise(unix.SIGINT, hadTerminal) }
