package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// Build builds main packages into dir as the Makefile does, with more tags. It
// goes by way of a directory in Go's cache, so that the test packages, which are
// separate processes, link each program once between them.
func Build(dir, tags string, packages ...string) error {
	cache, err := tool("go", "env", "GOCACHE")
	if err != nil {
		return err
	}
	shared := filepath.Join(strings.TrimSpace(cache), "gosandbox-rig", "tags-"+tags)
	if err := errors.Join(os.MkdirAll(shared, 0o755), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	lock, err := os.Open(shared)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	for err = syscall.EINTR; err == syscall.EINTR; {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	build := []string{"build", "-trimpath", "-buildvcs=false", "-tags", "runtimesignals," + tags, "-ldflags", "-s -w -checklinkname=0", "-o", shared + "/"}
	if err == nil {
		_, err = tool("go", append(build, packages...)...)
	}
	for i := 0; i < len(packages) && err == nil; i++ {
		_, err = tool("install", "-m", "755", filepath.Join(shared, path.Base(packages[i])), dir)
	}
	return err
}

func tool(name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, args[0], err, &complaints)
	}
	return string(out), nil
}
