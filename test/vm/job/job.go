//go:build vm

// Package job is what the harness and the agent in the guest say to each other.
package job

import "time"

// Places in the guest.
const (
	// Dir holds the harness's files, and the list of jobs.
	Dir = "/opt/guest"
	// Bin holds the programs that were copied in, and is first on PATH.
	Bin = Dir + "/bin"
	// List is the jobs, as JSON.
	List = Dir + "/jobs.json"
	// Results is the disk that takes one JSON Result after another.
	Results = "/dev/vdb"
)

// DefaultTimeout is for a job that names none.
const DefaultTimeout = 2 * time.Minute

// Job is a script for /bin/sh. It starts in an empty directory and a cgroup of
// its own, with no terminal. What it leaves running is killed.
type Job struct {
	Name   string
	Script string
	Root   bool // otherwise it runs as "user", uid 1000
	// Delegated gives the job $CGROUP, with the memory, pids and cpu controllers
	// passed down. The job runs in its leaf "shell".
	Delegated bool
	Timeout   time.Duration // zero means DefaultTimeout
}

// Result is how a job went.
type Result struct {
	Name     string
	Output   string // stdout and stderr; of a long one, the end
	Status   int    // 128+N for signal N
	TimedOut bool
	Elapsed  time.Duration
}
