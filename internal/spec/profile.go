package spec

import (
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"gosandbox/profiles"
)

const (
	maxProfileSize = 1 << 20
	maxProfiles    = 256
	profileSuffix  = ".toml"
)

// loader flattens profiles, and those that they build on, into settings.
type loader struct {
	*builder
	mode             Mode
	settings, narrow []setting
	loading          []string        // the chain of profiles being read
	loaded           map[string]bool // each is read once, where it is first named
}

// gather puts everything in the order in which it applies: profiles,
// GOSANDBOX_SPEC, flags. A join skips GOSANDBOX_SPEC, which a driver inherits
// from the holder that has already applied it.
func gather(mode Mode, flags []setting, b *builder) (settings, narrow []setting, err error) {
	l := loader{builder: b, mode: mode, loaded: map[string]bool{}}
	if err := l.includeAll(flags); err != nil {
		return nil, nil, err
	}
	if text := b.caller.Getenv(SpecVar); text != "" && mode != ModeJoin {
		if err := l.read(&source{name: SpecVar, text: text}); err != nil {
			return nil, nil, err
		}
	}
	err = l.addAll(flags)
	return l.settings, l.narrow, err
}

func (l *loader) read(src *source) error {
	settings, err := src.settings()
	if err != nil {
		return err
	}
	if err := l.includeAll(settings); err != nil {
		return err
	}
	return l.addAll(settings)
}

func (l *loader) addAll(settings []setting) error {
	l.settings = slices.Grow(l.settings, len(settings))
	for _, s := range settings {
		o := s.option
		switch {
		case o.Kind == KindProfile:
		case l.mode == ModeBroker && (s.narrow || !o.Takes(ModeBroker)):
			// A run and its broker can share one profile.
		case s.narrow:
			l.narrow = append(l.narrow, s)
		case o.Takes(ModeRun) && !o.Takes(l.mode):
			return s.blame(&Problem{Cause: l.mode.String() + " does not take it"})
		case l.mode == ModeJoin && s.source != nil && (o.Name == "pass-fd" || o.Name == "status-fd"):
			return s.blame(&Problem{Cause: "call-join takes descriptors only as flags"})
		default:
			l.settings = append(l.settings, s)
		}
	}
	return nil
}

func (l *loader) includeAll(settings []setting) error {
	for _, s := range settings {
		if s.option.Kind != KindProfile {
			continue
		}
		src, err := l.find(s)
		if err != nil {
			return s.blame(err)
		}
		switch {
		case slices.Contains(l.loading, src.name):
			return s.blame(&Problem{Cause: "profiles build on each other in a cycle: " + strings.Join(append(l.loading, src.name), " -> ")})
		case l.loaded[src.name]:
			continue
		case len(l.loaded) == maxProfiles:
			return s.blame(&Problem{Cause: "more than " + strconv.Itoa(maxProfiles) + " profiles"})
		}
		l.loaded[src.name] = true
		l.loading = append(l.loading, src.name)
		if err := l.read(src); err != nil {
			return err
		}
		l.loading = l.loading[:len(l.loading)-1]
	}
	return nil
}

// find starts a relative file at the profile that names it. A user's profile
// that names itself means the built-in one that it shadows.
func (l *loader) find(s setting) (src *source, err error) {
	name, dir := s.value, l.caller.Dir
	if s.source != nil {
		if name, err = l.expandPath(name, s.source); err != nil {
			return nil, err
		}
		if s.source.dir != "" {
			dir = s.source.dir
		}
	}
	src, err = l.open(name, dir)
	if err == nil && s.source != nil && src.name == s.source.name {
		if shadowed := builtIn(name); shadowed != nil {
			return shadowed, nil
		}
	}
	return src, err
}

func isProfileFile(name string) bool {
	return strings.Contains(name, "/") || strings.HasSuffix(name, profileSuffix)
}

func (l *loader) open(name, dir string) (*source, error) {
	if isProfileFile(name) {
		if dir == "" && !path.IsAbs(name) {
			return nil, errNoDirectory
		}
		return l.openFile(join(dir, name))
	}
	if config := l.caller.profileDir(); config != "" {
		file := join(config, name+profileSuffix)
		if _, err := os.Lstat(file); !unreachable(err) {
			return l.openFile(file)
		}
	}
	if src := builtIn(name); src != nil {
		return src, nil
	}
	problem := &Problem{Cause: "no profile is called " + Quote(name), Remedy: "see gosandbox profile list; for a file, write " + Quote("./"+name)}
	var names []string
	for _, p := range Profiles(l.caller) {
		names = append(names, p.Name)
	}
	if near := Nearest(name, names); near != "" {
		problem.Remedy = "did you mean " + Quote(near) + "?"
	}
	return nil, problem
}

func (l *loader) openFile(file string) (*source, error) {
	src := &source{name: Quote(file)}
	if real := l.paths.canonical(file); real != "" { // a pipe has no such name
		src.name, src.dir = Quote(real), parent(real)
	}
	if l.loaded[src.name] {
		return src, nil
	}
	f, err := os.Open(file)
	if err == nil {
		src.text, err = readAndClose(f)
	}
	if err != nil {
		return nil, pathProblem(file, err)
	}
	return src, nil
}

func readAndClose(f *os.File) (string, error) {
	text, err := io.ReadAll(io.LimitReader(f, maxProfileSize+1))
	if len(text) > maxProfileSize {
		err = &Problem{Cause: "the file is larger than 1 MiB"}
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	return string(text), err
}

func builtIn(name string) *source {
	text, err := fs.ReadFile(profiles.Files, name+profileSuffix)
	if err != nil {
		return nil
	}
	return &source{name: "built-in profile " + name, text: string(text)}
}

// baseDir is an XDG base directory, or "" if there is no telling.
func (c Caller) baseDir(variable, inHome string) string {
	if dir := c.Getenv(variable); path.IsAbs(dir) {
		return dir
	}
	if home := c.Getenv("HOME"); path.IsAbs(home) {
		return join(home, inHome)
	}
	return ""
}

func (c Caller) profileDir() string {
	if config := c.baseDir("XDG_CONFIG_HOME", ".config"); config != "" {
		return join(config, "gosandbox/profiles")
	}
	return ""
}

// Profile is a profile that can be named.
type Profile struct {
	Name    string
	Summary string // its first line, if that is a comment
	File    string // "" for a built-in one
}

// Profiles lists the user's profiles and the built-in ones that they do not
// shadow, by name.
func Profiles(c Caller) (all []Profile) {
	if dir := c.profileDir(); dir != "" {
		all = listProfiles(os.DirFS(dir), dir)
	}
	all = append(all, listProfiles(profiles.Files, "")...)
	slices.SortStableFunc(all, func(a, b Profile) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b Profile) bool { return a.Name == b.Name })
}

func listProfiles(files fs.FS, dir string) (found []Profile) {
	names, _ := fs.Glob(files, "*"+profileSuffix) // the pattern is valid
	for _, file := range names {
		p := Profile{Name: strings.TrimSuffix(file, profileSuffix)}
		var line string
		if dir != "" {
			p.File = join(dir, file)
			line = string(firstLine(p.File))
		} else {
			line, _, _ = strings.Cut(builtIn(p.Name).text, "\n")
		}
		if comment, ok := strings.CutPrefix(strings.TrimPrefix(line, "\uFEFF"), "#"); ok {
			p.Summary = printable(strings.TrimSpace(comment))
		}
		found = append(found, p)
	}
	return found
}

// ShowProfile returns the text of a profile, found as --profile finds it.
func ShowProfile(name string, c Caller) (string, error) {
	l := loader{builder: newBuilder(Spec{}, c)}
	src, err := l.open(name, l.caller.Dir)
	if err != nil {
		return "", err
	}
	return src.text, nil
}
