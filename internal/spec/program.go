package spec

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	defaultPath     = "/usr/local/bin:/usr/bin:/bin"
	shell           = "/bin/sh"
	headSize        = 256 // how much of a #! line the kernel reads
	maxInterpreters = 8
)

// findProgram looks the command up as execvp would, and grants what it takes
// to start it.
func (b *builder) findProgram() error {
	if len(b.Command) == 0 {
		return nil
	}
	name := b.Command[0]
	file, err := b.lookPath(name, b.searchPath())
	switch {
	case err == syscall.ENOENT && !strings.Contains(name, "/"):
		return &Problem{Cause: Quote(name) + ": command not found", Remedy: "check the command's PATH, or give the program's path", Status: StatusNotFound}
	case err == syscall.ENOENT || err == syscall.ENOTDIR:
		return &Problem{Cause: pathProblem(name, err).Cause, Status: StatusNotFound}
	case err != nil:
		return &Problem{Cause: Quote(file) + " cannot be executed: " + err.Error(), Status: StatusNotExecutable}
	}
	b.Program = Program{file, b.Command}
	line := b.grantProgram(file, b.Command[1:], maxInterpreters, false)
	if words := interpreter(line); len(words) > 0 {
		if err := executable(join(b.Dir, words[0])); err != nil {
			return &Problem{Cause: Quote(file) + " cannot be executed: its interpreter " + pathProblem(words[0], err).Cause, Remedy: "install it, or mend the #! line", Status: StatusNotExecutable}
		}
	} else if line != nil && bytes.IndexByte(line, 0) < 0 {
		b.Program = Program{shell, append([]string{shell, file}, b.Command[1:]...)}
		b.grantProgram(shell, nil, 0, false)
	}
	return nil
}

// findCommand is findProgram for a command that is about to run confined.
func (b *builder) findCommand() error {
	if err := b.findProgram(); err != nil || b.DryRun != NoDryRun {
		return err
	}
	return b.checkShims()
}

// findDriver looks a holder's driver up on the caller's own PATH. It runs
// unconfined, so the call is granted nothing for it.
func (b *builder) findDriver() error {
	driver := builder{Spec: Spec{Command: b.Command, Dir: b.Dir}, caller: b.caller, paths: b.paths}
	err := driver.findProgram()
	b.Program = driver.Program
	return err
}

func (b *builder) searchPath() string {
	if dirs, ok := b.Env.Lookup("PATH", b.caller); ok {
		return dirs
	}
	return defaultPath
}

// lookPath returns the first executable file of that name, or else the first
// file that is in the way.
func (b *builder) lookPath(name, dirs string) (file string, err error) {
	if strings.Contains(name, "/") {
		return name, executable(join(b.Dir, name))
	}
	err = syscall.ENOENT
	for dir := range strings.SplitSeq(dirs, ":") {
		if dir == "" {
			dir = "."
		}
		candidate := join(dir, name)
		var stat unix.Stat_t
		if unix.Stat(join(b.Dir, candidate), &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		refusal := unix.Access(join(b.Dir, candidate), unix.X_OK)
		if refusal == nil {
			return candidate, nil
		}
		if file == "" {
			file, err = candidate, refusal
		}
	}
	return file, err
}

func executable(file string) error {
	var stat unix.Stat_t
	if err := unix.Stat(file, &stat); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return unix.Access(file, unix.X_OK)
	case unix.S_IFDIR:
		return syscall.EISDIR
	}
	return syscall.EACCES
}

// grantProgram grants an executable file and those that it hands over to, and
// returns its first line. planted says that an earlier run could have named the
// file, by a #! line or a link. It is then granted only if it is compiled, since
// a script can hold a secret, and it gives way to a deny.
func (b *builder) grantProgram(file string, args []string, depth int, planted bool) []byte {
	found, _ := b.paths.resolve(join(b.Dir, file))
	line := firstLine(found.path)
	if planted = planted || b.plantable(found.links...); !planted || isCompiled(line) && !b.hides(found.path) {
		b.grantDefault(found.path, Read)
	}
	b.starters = append(b.starters, join(b.Dir, file))
	words, dirs := interpreter(line), ""
	if len(words) == 0 && path.Base(file) == "env" {
		words, dirs = envCommand(args, b.searchPath())
	}
	if len(words) > 0 && depth > 0 {
		if next, err := b.lookPath(words[0], dirs); err == nil {
			b.grantProgram(next, words[1:], depth-1, planted || b.plantable(found.path))
		}
	}
	return line
}

// hides says whether a --deny or a --tmpfs holds a canonical path.
func (b *builder) hides(name string) bool {
	return slices.ContainsFunc(b.Grants, func(g Grant) bool { return restricts(g.Access, List) && Within(name, g.Path) })
}

// isCompiled knows the start of an ELF file, and of a thin or a fat Mach-O one.
func isCompiled(head []byte) bool {
	magic := string(head[:min(4, len(head))])
	return magic == "\x7fELF" || magic == "\xcf\xfa\xed\xfe" || magic == "\xca\xfe\xba\xbe"
}

// firstLine is nil if the file cannot be read.
func firstLine(file string) []byte {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	head := make([]byte, headSize)
	n, err := unix.Read(fd, head)
	_ = unix.Close(fd) // it was only read
	if err != nil {
		return nil
	}
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return line
}

// interpreter returns the words of a #! line. As in the kernel, a carriage
// return is part of a word.
func interpreter(line []byte) []string {
	rest, ok := bytes.CutPrefix(line, []byte("#!"))
	if !ok {
		return nil
	}
	return strings.FieldsFunc(string(rest), func(r rune) bool { return r == ' ' || r == '\t' || r == 0 })
}

// envCommand returns the command among the arguments of env(1), and the PATH
// that env will search for it.
func envCommand(args []string, dirs string) ([]string, string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-u" || arg == "--unset" || arg == "-C" || arg == "--chdir":
			i++
		case strings.HasPrefix(arg, "PATH="):
			dirs = arg[len("PATH="):]
		case !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "="):
			return args[i:], dirs
		}
	}
	return nil, dirs
}
