package conform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"gosandbox/internal/spec"
)

// Launcher is the command line, up to the command, that confines it as
// `gosandbox run` would with these flags. It is nil if it has no such feature.
type Launcher func(flags []string) []string

// Prefix is the launcher that takes gosandbox's own flags after these words.
func Prefix(words ...string) Launcher {
	return func(flags []string) []string { return slices.Concat(words, flags, []string{"--"}) }
}

// Suite is a way to run the table. The running program must answer Argument.
type Suite struct {
	Launcher Launcher
	Skip     spec.Guarantee
}

const (
	workers = 3
	// longestTmp leaves room for the paths of sockets, and for the private
	// directories of the runs, which are then removed along with ours.
	longestTmp = 24
)

// Run makes every attempt, and leaves nothing behind.
func (s Suite) Run(ctx context.Context) (results []Result, err error) {
	base := os.TempDir()
	if _, err := os.ReadDir("/tmp"); err == nil && len(base) > longestTmp {
		base = "/tmp"
	}
	if base, err = filepath.EvalSymlinks(base); err == nil {
		base, err = os.MkdirTemp(base, "gost")
	}
	if err != nil {
		return nil, &spec.Problem{Cause: fmt.Sprintf("cannot make the fixtures: %v", err), Remedy: "set TMPDIR to a directory that you can write to"}
	}
	defer func() { err = errors.Join(err, os.RemoveAll(base)) }()

	rows := table()
	results = make([]Result, len(rows))
	var failures [workers]error
	var taken atomic.Int32
	var all sync.WaitGroup
	for n := range workers {
		all.Go(func() {
			w, err := newWorker(s.Launcher, base, filepath.Join(base, strconv.Itoa(n)))
			defer w.close()
			for err == nil && ctx.Err() == nil {
				row := len(rows) - int(taken.Add(1)) // the slow ones come last
				if row < 0 {
					break
				} else if s.Skip&rows[row].guarantee != 0 {
					continue
				}
				if results[row], err = w.run(row, rows[row]); err != nil {
					err = fmt.Errorf("%s: %w", rows[row].name, err)
				}
			}
			failures[n] = err
		})
	}
	all.Wait()
	results = slices.DeleteFunc(results, func(r Result) bool { return r.Name == "" })
	return results, errors.Join(append(failures[:], context.Cause(ctx))...)
}
