package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gosandbox/internal/launch"
	"gosandbox/internal/learn"
	"gosandbox/internal/spec"
)

func learnProfile(args []string, c spec.Caller) (launch.Result, error) {
	return start(spec.ModeLearn, args, c, func(r launch.Request) (launch.Result, error) {
		file, force := r.Spec.Sub.Output, r.Spec.Sub.Force
		if err := checkOutput(file, force); err != nil {
			return launch.Result{}, outputProblem(file, err)
		}
		r.Started = func(int) { say("learning: the command is not confined, and has your files, sockets and network") }
		lesson := learn.New(r.Spec, c)
		result, err := launch.Learn(r, lesson)
		if err != nil {
			return result, err
		}
		text, warnings := lesson.Profile()
		if err := writeOutput(file, text, force); err != nil {
			return result, outputProblem(file, err)
		}
		if result.Lines = append(result.Lines, warnings...); result.Code != 0 {
			result.Lines = append(result.Lines, fmt.Sprintf("the command ended with status %d, so the profile may lack what comes after that", result.Code))
		}
		result.Lines = append(result.Lines, "wrote the profile; use it with: gosandbox run -p "+spec.Quote(file))
		return result, nil
	})
}

// checkOutput finds out before the run what would stop the write after it.
func checkOutput(file string, force bool) error {
	info, err := os.Lstat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return unix.Access(filepath.Dir(file), unix.W_OK|unix.X_OK)
	case err != nil:
		return err
	case info.IsDir():
		return unix.EISDIR
	case !force:
		return unix.EEXIST
	}
	return unix.Access(file, unix.W_OK)
}

func writeOutput(file, text string, force bool) error {
	how := os.O_EXCL
	if force {
		how = os.O_TRUNC
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|how, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

func outputProblem(file string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	p := &spec.Problem{Cause: "cannot write " + spec.Quote(file) + ": " + err.Error(), Remedy: "name another file with -o"}
	if err == unix.EEXIST {
		p.Remedy += ", or add --force to overwrite it"
	}
	return p
}
