package spec

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
)

// builder applies settings to a Spec.
type builder struct {
	Spec
	caller    Caller
	call      *Spec // the call that is being narrowed, if any
	rehearsal bool  // [narrow] is only being checked, and its paths may come later

	paths     resolver
	variables Variables          // the caller's, once a profile names one
	derived   map[Setting]string // ours, by name and working directory
	current   setting            // the one being applied
	claims    []claim            // checked once every grant is known
	passed    map[int]int        // PassFDs, by the number inside
	starters  []string           // the command, and what it hands over to
}

func newBuilder(s Spec, c Caller) *builder {
	b := &builder{Spec: s, caller: c, paths: resolver{}, passed: map[int]int{}}
	b.caller.Dir = b.paths.canonical(c.Dir)
	b.Dir, b.StatusFD = b.caller.Dir, -1
	return b
}

// Parse resolves a subcommand's arguments, with the profiles that they and
// GOSANDBOX_SPEC name. It changes nothing on disk. The arguments of call-join
// go to JoinHandle and Narrow instead.
func Parse(mode Mode, args []string, c Caller) (*Spec, error) {
	return ParseAhead(mode, args, c, func(*Spec) {})
}

// ParseAhead is Parse, and shows the spec early to one who can start on it: with
// the user's settings, and before the search for the command and its grants.
func ParseAhead(mode Mode, args []string, c Caller, early func(*Spec)) (*Spec, error) {
	flags, command, err := scanFlags(mode, args)
	if err != nil {
		return nil, err
	}
	b := newBuilder(Spec{Command: command}, c)
	settings, narrow, err := gather(mode, flags, b)
	if err != nil {
		return nil, err
	}
	if mode != ModeBroker {
		b.Grants = systemGrants()
	}
	if err := b.applyAll(settings); err != nil {
		return nil, err
	}
	if err := b.checkUsage(mode); err != nil {
		return nil, err
	}
	if mode != ModeBroker {
		if err := b.settle(); err != nil {
			return nil, err
		}
		early(&b.Spec)
		if err := b.finish(mode, narrow); err != nil {
			return nil, err
		}
	}
	if mode == ModeLearn {
		b.keepGiven(flags)
	}
	s := b.Spec
	return &s, nil
}

// settle works out what the settings mean together.
func (b *builder) settle() error {
	if b.Exec {
		b.Waived |= GuaranteeTeardown
	}
	if b.Waived&GuaranteeNetwork != 0 {
		b.Network.Share, b.Network.Allow = true, nil
	}
	b.Limits.Optional = b.Waived&GuaranteeLimits != 0
	return b.checkConflicts()
}

// finish adds the defaults of this run, and checks the policy as a whole.
func (b *builder) finish(mode Mode, narrow []setting) error {
	b.grantRunDefaults()
	if err := b.checkLinks(); err != nil {
		return err
	}
	find := b.findCommand
	switch mode {
	case ModeHold:
		find = b.findDriver
	case ModeLearn: // where a shim's target is open
		find = b.findProgram
	}
	if err := find(); err != nil {
		return err
	}
	b.grantShadows()
	b.Grants = distinct(b.Grants)
	return b.keepNarrow(narrow)
}

// keepGiven keeps the flags that belong in a learnt profile. They have been
// applied, so they are valid.
func (b *builder) keepGiven(flags []setting) {
	for _, s := range flags {
		if s, _, _ = b.prepare(s); s.option.Kind == KindProfile && isProfileFile(s.value) {
			s.value = join(b.caller.Dir, s.value)
		}
		if s.option.InProfile() && s.option.Topic != topicReports {
			b.Sub.Given = append(b.Sub.Given, Setting{s.option.Name, s.value})
		}
	}
}

// applyAll sets the working directory first, because the paths in profiles
// start there.
func (b *builder) applyAll(settings []setting) error {
	b.Grants, b.claims = slices.Grow(b.Grants, len(settings)), slices.Grow(b.claims, len(settings))
	isChdir := func(s setting) bool { return s.option.Name == "chdir" }
	for _, s := range slices.Backward(settings) {
		if isChdir(s) {
			if err := b.apply(s); err != nil {
				return err
			}
			break
		}
	}
	for _, s := range settings {
		if !isChdir(s) {
			if err := b.apply(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) apply(s setting) error {
	s, skip, err := b.prepare(s)
	if skip || err != nil {
		return err
	}
	b.current = s
	if err := s.option.set(b, s.value); err != nil {
		return s.blame(err)
	}
	return nil
}

// prepare brings a setting's value into the form that Option.set takes.
func (b *builder) prepare(s setting) (_ setting, skip bool, err error) {
	switch kind := s.option.Kind; {
	case s.ready:
	case s.value == "":
		err = &Problem{Cause: "the value is empty"}
	case strings.ContainsRune(s.value, 0):
		err = &Problem{Cause: Quote(s.value) + " holds a NUL byte"}
	case kind == KindEnv:
		s.value, err = b.envValue(s)
	case kind == KindPath || kind == KindSocket:
		s.value, err = b.pathValue(s)
	}
	if _, unset := errors.AsType[unsetError](err); unset && s.option.try {
		return s, true, nil
	}
	if err != nil {
		return s, false, s.blame(err)
	}
	s.ready = true
	return s, false, nil
}

func (b *builder) envValue(s setting) (string, error) {
	name, value, hasValue := strings.Cut(s.value, "=")
	if !hasValue || s.source == nil {
		return literal(s.value), nil
	}
	template, err := b.expand(value, s.source, 0)
	return name + "=" + template, err
}

// pathValue starts a flag's path where the caller's shell would, and a
// profile's at the command's working directory.
func (b *builder) pathValue(s setting) (name string, err error) {
	name, dir := s.value, b.caller.Dir
	if s.source != nil {
		if name, err = b.expandPath(name, s.source); err != nil {
			return "", err
		}
		dir = b.Dir
	}
	if s.option.Kind == KindSocket && name[0] == '@' {
		return name, nil
	}
	if dir == "" && !path.IsAbs(name) {
		return "", errNoDirectory
	}
	return join(dir, name), nil
}

// Prepare creates the directories that last between runs, with mode 0700:
// --home, $GOSANDBOX_CACHE and the writable grants in the cache.
func (s *Spec) Prepare() error {
	dirs := []string{s.Home, s.Cache}
	for _, g := range s.Grants {
		if s.Cache != "" && g.Access == Write && Within(g.Path, s.Cache) {
			if _, err := os.Lstat(g.Path); err != nil {
				dirs = append(dirs, g.Path)
			}
		}
	}
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return prefixed("cannot create a private directory", pathProblem(dir, err))
		}
	}
	return nil
}
