package spec

// Host looks at the host's files for whoever builds a Spec without flags.
type Host struct{ paths resolver }

// NewHost returns a Host that asks the kernel about each name once.
func NewHost() Host { return Host{resolver{}} }

// Resolve says where name leads from dir, and through which symbolic links. If
// it is missing, the error comes with where it would be.
func (h Host) Resolve(dir, name string) (path string, links []string, err error) {
	found, err := h.paths.resolve(join(dir, name))
	return found.path, found.links, err
}

// Program finds a command as execvp would in dir, with search as its PATH. It
// grants nothing.
func (h Host) Program(command []string, dir, search string) (Program, error) {
	b := builder{Spec: Spec{Command: command, Dir: dir}, caller: Caller{Env: []string{"PATH=" + search}}, paths: h.paths}
	err := b.findDriver()
	return b.Program, err
}
