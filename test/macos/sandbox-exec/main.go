// Command sandbox-exec stands in for Apple's on Linux. It checks its arguments,
// records them and runs the command, which it does not confine.
//
// It has no environment, so tests reach it through the directory above the working
// one: it appends to "launches" there, and fails with the text of "refusal".
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
)

// The statuses of the real one.
const badProfile, notApplied = 65, 71

type launch struct {
	Profile string
	File    string // that it came in
	Params  map[string]string
	Env     []string
}

func main() {
	l, command, err := read(os.Args[1:])
	if err == nil {
		err = errors.Join(l.check(), l.record())
	}
	if err != nil {
		fail(badProfile, err)
	}
	if refusal, err := os.ReadFile("../refusal"); err == nil {
		fail(notApplied, errors.New(string(refusal)))
	}
	fail(notApplied, syscall.Exec(command[0], command, l.Env))
}

func fail(status int, err error) {
	fmt.Fprintln(os.Stderr, "sandbox-exec:", err)
	os.Exit(status)
}

// read takes the one order of arguments that is known to work.
func read(args []string) (l launch, command []string, err error) {
	usage := errors.New("usage: -p PROFILE | -f FILE, [-DKEY=VALUE...] -- COMMAND")
	if len(args) < 4 || args[0] != "-p" && args[0] != "-f" {
		return l, nil, usage
	}
	l = launch{Profile: args[1], Params: map[string]string{}, Env: os.Environ()}
	if args[0] == "-f" {
		text, err := os.ReadFile(args[1])
		if err != nil {
			return l, nil, err
		}
		l.Profile, l.File = string(text), args[1]
	}
	for args = args[2:]; len(args) > 0 && strings.HasPrefix(args[0], "-D"); args = args[1:] {
		name, value, _ := strings.Cut(args[0][2:], "=")
		l.Params[name] = value
	}
	if len(args) < 2 || args[0] != "--" {
		return l, nil, usage
	}
	return l, args[1:], nil
}

func (l launch) check() error {
	code := regexp.MustCompile(`;.*`).ReplaceAllString(l.Profile, "")
	if !strings.HasPrefix(code, "(version 1)\n(deny default)\n") || strings.Count(code, "(") != strings.Count(code, ")") {
		return errors.New("the profile is malformed")
	}
	for _, use := range regexp.MustCompile(`\(param "([^"]*)"\)`).FindAllStringSubmatch(code, -1) {
		if l.Params[use[1]] == "" {
			return fmt.Errorf("the parameter %s is not defined", use[1])
		}
	}
	return nil
}

func (l launch) record() error {
	log, err := os.OpenFile("../launches", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil // this test keeps no record
	}
	return errors.Join(json.NewEncoder(log).Encode(l), log.Close())
}
