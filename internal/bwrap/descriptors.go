package bwrap

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gosandbox/internal/spec"
)

const (
	maxArgsSize = 8 << 20
	// The kernel's limits on a seccomp filter.
	instructionSize, maxInstructions = 8, 4096
)

// take claims one of the caller's descriptors for a flag.
func (t *translator) take(number string) (int, error) {
	fd, err := strconv.Atoi(number)
	if err != nil || fd < 0 || fd > 2 && !slices.Contains(t.caller.FDs, fd) {
		return -1, &spec.Problem{Cause: "that is not an open descriptor", Remedy: "open it when you call bwrap, as with 3<FILE or 3>FILE"}
	}
	t.taken[fd] = true
	return fd, nil
}

func (t *translator) read(number string, limit int) ([]byte, error) {
	fd, err := t.take(number)
	if err != nil {
		return nil, err
	}
	t.caller.FDs = slices.DeleteFunc(slices.Clone(t.caller.FDs), func(open int) bool { return open == fd })
	data, err := t.caller.Read(fd, int64(limit)+1)
	if len(data) > limit {
		return nil, fmt.Errorf("it holds more than %d bytes", limit)
	}
	return data, err
}

func (t *translator) moreArgs(v []string) error {
	if t.inArgs {
		return errors.New("it cannot be used in the arguments of another")
	}
	data, err := t.read(v[0], maxArgsSize)
	if err != nil || len(data) == 0 {
		return err
	}
	args := strings.SplitN(strings.TrimSuffix(string(data), "\x00"), "\x00", maxArgs+1)
	t.args, t.inArgs = t.args+len(args), true
	rest, err := t.parse(args)
	if t.inArgs = false; len(rest) > 0 && t.Text == "" {
		return &spec.Problem{Cause: spec.Quote(rest[0]) + " is not an option", Remedy: "put the command on the command line"}
	}
	return err
}

func (t *translator) seccomp(v []string) error {
	program, err := t.read(v[0], maxInstructions*instructionSize)
	if err == nil && (len(program) == 0 || len(program)%instructionSize != 0) {
		return &spec.Problem{Cause: fmt.Sprintf("%d bytes are not a compiled filter", len(program)), Remedy: "write it with seccomp_export_bpf"}
	}
	t.Spec.Seccomp = append(t.Spec.Seccomp, program)
	return err
}
