// Package bwrap translates bubblewrap's arguments into a spec.
//
// Where the two differ, the spec allows less than bubblewrap would. What it
// cannot honour is refused by name.
package bwrap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// Status is bubblewrap's exit status for every failure of its own.
const Status = 1

// Version is the line of --version. It starts as callers expect, with the
// release whose flags are translated.
const Version = "bubblewrap 0.12.0 (gosandbox)"

// maxArgs is bubblewrap's own limit, those of --args included.
const maxArgs = 9000

// Caller is the process that would have called bubblewrap.
type Caller struct {
	spec.Caller
	UID, GID int
	FDs      []int // those above 2 that it left open
	// Read reads a descriptor to its end, or up to limit bytes, and closes it.
	Read func(fd int, limit int64) ([]byte, error)
}

// Translation is what a command line asks for.
type Translation struct {
	Spec             *spec.Spec // nil if there is only Text
	Text             string     // to be printed, as for --help
	InfoFD, StatusFD int        // of --info-fd and --json-status-fd; -1 for none

	files *tree
}

// translator applies the flags in order.
type translator struct {
	Translation
	caller Caller
	host   spec.Host

	args         int
	inArgs       bool         // those of --args are being read
	taken        map[int]bool // descriptors that the command does not inherit
	chdir, argv0 *string
}

// Translate changes nothing, but for reading the descriptors that flags name.
func Translate(args []string, c Caller) (*Translation, error) {
	t := &translator{caller: c, host: spec.NewHost(), args: len(args), taken: map[int]bool{}}
	t.InfoFD, t.StatusFD, t.files = -1, -1, newTree()
	t.Spec = &spec.Spec{
		Env: spec.Env{Inherit: true}, Network: spec.Network{Share: true}, Permits: spec.PermitSysVIPC,
		NoPrivateDirs: true, NoCwd: true, StatusFD: -1,
	}
	command, err := t.parse(args)
	switch {
	case err != nil:
		return nil, err
	case t.Text != "":
		return &Translation{Text: t.Text}, nil
	case len(command) == 0:
		return nil, &spec.Problem{Cause: "no command was given", Remedy: usageLine}
	}
	if err := t.finish(command); err != nil {
		return nil, err
	}
	return &t.Translation, nil
}

// parse applies the flags, and returns what follows them.
func (t *translator) parse(args []string) ([]string, error) {
	if t.args > maxArgs {
		return nil, &spec.Problem{Cause: fmt.Sprintf("there are more than %d arguments", maxArgs), Remedy: "bind a directory in place of its files"}
	}
	table := Flags()
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && t.Text == "" {
		if args[0] == "--" {
			return args[1:], nil
		}
		i := slices.IndexFunc(table, func(f Flag) bool { return f.Name == args[0] })
		if i < 0 {
			return nil, &spec.Problem{Cause: "unknown option " + spec.Quote(args[0]), Remedy: "gosandbox bwrap --help lists them"}
		}
		flag := table[i]
		end := 1 + len(strings.Fields(flag.Values))
		if len(args) < end {
			return nil, &spec.Problem{Cause: flag.Name + " takes " + flag.Values}
		}
		if err := flag.applyTo(t, args[1:end]); err != nil {
			return nil, err
		}
		args = args[end:]
	}
	return args, nil
}

func (t *translator) finish(command []string) error {
	s := t.Spec
	for _, fd := range t.caller.FDs {
		if !t.taken[fd] {
			s.PassFDs = append(s.PassFDs, spec.PassFD{From: fd, To: fd})
		}
	}
	if err := t.enterDirectory(); err != nil {
		return err
	}
	if err := t.findProgram(command); err != nil {
		return err
	}
	return t.files.grant(s, true)
}

// enterDirectory goes to --chdir, or else to the first that is visible of the
// caller's directory, HOME and the root.
func (t *translator) enterDirectory() error {
	names := []string{t.caller.Dir, "/"}
	if home, set := t.Spec.Env.Lookup("HOME", t.caller.Caller); set {
		names = slices.Insert(names, 1, home)
	}
	if t.chdir != nil {
		names = []string{*t.chdir}
	}
	for _, name := range names {
		path, _, err := t.host.Resolve("/", name)
		if name != "" && (t.files.at(path) != nil || err == nil && t.files.shows(path)) {
			t.Spec.Dir = path
			return t.setenv([]string{"PWD", name})
		}
	}
	return &spec.Problem{Cause: "--chdir " + spec.Quote(*t.chdir) + ": no such directory in the sandbox", Remedy: "bind it"}
}

// findProgram passes over the directories of PATH in which the command is not
// visible, as it would not exist there under bubblewrap.
func (t *translator) findProgram(command []string) (err error) {
	s, name := t.Spec, command[0]
	hidden := func(file string) bool {
		path, _, err := t.host.Resolve(s.Dir, file)
		return err != nil || !t.files.shows(path)
	}
	search, found := "", name
	if !strings.Contains(name, "/") {
		path, set := s.Env.Lookup("PATH", t.caller.Caller)
		if !set {
			path = "/bin:/usr/bin"
		}
		dirs := slices.DeleteFunc(strings.Split(path, ":"), func(dir string) bool { return hidden(cmp.Or(dir, ".") + "/" + name) })
		if search = strings.Join(dirs, ":"); len(dirs) == 0 {
			found = ""
		}
	} else if hidden(name) {
		found = ""
	}
	if found == "" {
		return &spec.Problem{Cause: "execvp " + spec.Quote(name) + ": No such file or directory", Remedy: "only what is bound is visible"}
	}
	s.Command = command
	if s.Program, err = t.host.Program(command, s.Dir, search); err == nil && t.argv0 != nil {
		s.Program.Args = append([]string{*t.argv0}, s.Program.Args[1:]...)
	}
	return err
}

// WithoutScratch is the same run for a host that forbids namespaces: --dir and
// a --tmpfs on a temporary directory are closed to the command, which gets a
// private TMPDIR instead. That allows less, and Notes says so. It is nil if
// the run would need a namespace all the same, or never did.
func (t *Translation) WithoutScratch(c spec.Caller) *spec.Spec {
	s := *t.Spec
	if t.files.grant(&s, false) != nil {
		return nil
	}
	var closed []string
	for _, g := range t.Spec.Grants {
		if g.Access == spec.Tmpfs {
			closed = append(closed, spec.Quote(g.Path))
		}
	}
	if files, err := s.Files(); err != nil || len(files.Mounts) > 0 || len(closed) == 0 {
		return nil
	}
	// The private HOME that comes with the private TMPDIR is not wanted.
	home := spec.EnvVar{Op: spec.EnvUnset, Name: "HOME"}
	if value, set := s.Env.Lookup("HOME", c); set {
		home.Op, home.Value = spec.EnvSet, value
	}
	s.Env.Vars = append(slices.DeleteFunc(slices.Clone(s.Env.Vars), func(v spec.EnvVar) bool { return v.Name == "TMPDIR" }), home)
	s.NoPrivateDirs = false
	s.Notes = []string{"no tmpfs can be mounted here, so a private $TMPDIR stands in for " + strings.Join(closed, ", ")}
	return &s
}
