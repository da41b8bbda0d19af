package spec

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

func turn(on *bool, value string) error {
	i, err := choose(value, []string{"false", "true"})
	*on = i == 1
	return err
}

// turnInstead sets one of two switches that exclude each other.
func turnInstead(on, other *bool, value string) error {
	err := turn(on, value)
	*other = *other && !*on
	return err
}

func keep(field *string, value string) error {
	*field = value
	return nil
}

func add[T any](list *[]T, text string, parse func(string) (T, error)) error {
	value, err := parse(text)
	if err == nil {
		*list = append(*list, value)
	}
	return err
}

func (b *builder) grant(path string, access Access) error {
	return b.addGrant(Grant{path, access, User})
}

func (b *builder) use(path string) error { return b.addGrant(Grant{path, Read, Run}) }

func (b *builder) addGrant(g Grant) error {
	found, err := b.paths.resolve(g.Path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case found.descriptor && (err != nil || b.call != nil):
		// A pipe needs no rule, and a joiner's descriptors are not ours to look at.
		return nil
	case missing && b.Cache != "" && Within(found.path, b.Cache) && g.Access == Write:
		// Prepare creates it.
	case errors.Is(err, fs.ErrPermission) && g.Origin == User && g.Access != Write && canReopen(found.path):
		// To skip it would let one run close a directory, and the next open it with no rule inside.
		return &Problem{Cause: pathProblem(g.Path, err).Cause, Remedy: "a directory of yours on the way cannot be searched, which an earlier run may have arranged: mend its mode"}
	case err != nil && b.current.option.try && unreachable(err):
		return nil
	case missing && b.rehearsal:
	case err != nil:
		problem := pathProblem(g.Path, err)
		if missing && g.Access != Tmpfs {
			problem.Remedy = "create it first, or use " + b.current.spell(g.Access.String()+"-try") + " to skip it when it is missing"
		}
		return problem
	case g.Access == Tmpfs:
		if err := checkDirectory(found.path); err != nil {
			return err
		}
	}
	g.Path = found.path
	if g.Origin == Run {
		b.Used = append(b.Used, g.Path)
	}
	b.Grants = append(b.Grants, g)
	b.claims = append(b.claims, claim{found, g.Access, b.current})
	return nil
}

// existing resolves a path that must exist, and that the run relies on for access.
func (b *builder) existing(path string, access Access) (string, error) {
	found, err := b.paths.resolve(path)
	if err != nil && (!b.rehearsal || !errors.Is(err, fs.ErrNotExist)) {
		return "", pathProblem(path, err)
	}
	if len(found.links) > 0 {
		b.claims = append(b.claims, claim{found, access, b.current})
	}
	return found.path, nil
}

func (b *builder) directory(path string) (string, error) {
	dir, err := b.existing(path, List)
	if err != nil {
		return "", err
	}
	return dir, checkDirectory(dir)
}

func checkDirectory(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return pathProblem(path, err)
	}
	if !info.IsDir() {
		return &Problem{Cause: Quote(path) + " is not a directory"}
	}
	return nil
}

func (b *builder) socket(path string) (string, error) {
	if strings.HasPrefix(path, "@") {
		return path, nil
	}
	return b.existing(path, List)
}

func (b *builder) chdir(path string) (err error) {
	b.Dir, err = b.directory(path)
	return err
}

func (b *builder) home(path string) error {
	found, err := b.paths.resolve(path)
	if err == nil {
		if err := checkDirectory(found.path); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return pathProblem(path, err)
	}
	b.Home = found.path
	if len(found.links) > 0 {
		b.claims = append(b.claims, claim{found, Write, b.current})
	}
	return nil
}

func (b *builder) unsetEnv(name string) error {
	b.Env.Vars = append(b.Env.Vars, EnvVar{Op: EnvUnset, Name: name})
	return checkEnvName(name)
}

func (b *builder) passFD(value string) error {
	fd, err := parsePassFD(value)
	if err != nil {
		return err
	}
	from, taken := b.passed[fd.To]
	if taken && from != fd.From {
		return &Problem{Cause: "descriptors " + strconv.Itoa(from) + " and " + strconv.Itoa(fd.From) + " cannot both become " + strconv.Itoa(fd.To)}
	}
	if !taken {
		b.passed[fd.To] = fd.From
		b.PassFDs = append(b.PassFDs, fd)
	}
	return nil
}

func (b *builder) memoryBy(name string) error {
	i, err := choose(name, memoryByNames)
	b.Limits.MemoryBy = MemoryBy(i)
	return err
}

func (b *builder) denySyscall(name string) error {
	b.DenySyscalls = append(b.DenySyscalls, name)
	return nil
}

func (b *builder) permit(name string) error {
	i, err := choose(name, permitNames)
	b.Permits |= 1 << i
	return err
}

func (b *builder) waive(name string) error {
	if name == GuaranteeFiles.String() {
		return &Problem{Cause: "files cannot be waived", Remedy: "grant what the command needs, with --ro and --rw"}
	}
	i, err := choose(name, waivableNames)
	b.Waived |= GuaranteeMetadata << i
	return err
}

func (b *builder) dryRun(form string) error {
	switch form {
	case "false":
		b.DryRun = NoDryRun
	case "true":
		b.DryRun = DryRunProfile
	default:
		b.DryRun = DryRunSeatbelt
		_, err := choose(form, []string{"seatbelt"})
		return err
	}
	return nil
}

func (b *builder) allowUID(value string) error {
	return add(&b.Sub.AllowUIDs, value, func(v string) (int, error) { return parseInt(v, 0, maxUID) })
}
