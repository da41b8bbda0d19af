package spec

import (
	"errors"
	"strings"
)

// ErrHelp is returned for -h and --help.
var ErrHelp error = &Problem{Cause: "help was asked for"}

// setting is one value of one option, and where it was written.
type setting struct {
	option *Option
	value  string
	source *source // nil for a flag
	narrow bool    // it is in a [narrow] table
	ready  bool    // value is already as Option.set wants it
}

// spell writes an option's name as it would be written where s was.
func (s setting) spell(name string) string {
	if s.source == nil && !s.narrow {
		return "--" + name
	}
	return name
}

// blame puts the place of s in front of err.
func (s setting) blame(err error) error {
	place := s.spell(s.option.Name)
	if s.source != nil {
		place = s.source.locate(s.option.Name, s.narrow) + ": " + place
	} else if s.narrow {
		place = "[narrow] " + place
	}
	return prefixed(place, err)
}

func prefixed(place string, err error) *Problem {
	problem := Problem{Cause: err.Error()}
	if inner, ok := errors.AsType[*Problem](err); ok {
		problem = *inner
	}
	problem.Cause = place + ": " + problem.Cause
	return &problem
}

// scanFlags splits args into flags and the command that follows them.
func scanFlags(mode Mode, args []string) (flags []setting, command []string, err error) {
	flags = make([]setting, 0, len(args)/2)
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		option, value, attached, err := splitFlag(mode, word)
		switch {
		case err != nil:
			return nil, nil, err
		case attached:
		case option.Kind == KindSwitch || option.Kind == KindOptional:
			value = "true"
		case len(args) == 0 || args[0] == "--":
			return nil, nil, &Problem{Cause: word + " needs a value", Remedy: "write " + word + " " + option.Value}
		default:
			value, args = args[0], args[1:]
		}
		flags = append(flags, setting{option: option, value: value})
	}
	return flags, args, nil
}

// splitFlag reads --name, --name=value, -x, -xvalue or -x=value.
func splitFlag(mode Mode, word string) (option *Option, value string, attached bool, err error) {
	if word == "-h" || word == "--help" {
		return nil, "", false, ErrHelp
	}
	flag, value, attached := strings.Cut(word, "=")
	if name, long := strings.CutPrefix(flag, "--"); long {
		option = findOption(name)
	} else if len(flag) == 2 || findOption(flag[1:]) == nil { // -exec is a slip, not -e xec
		for i := range options {
			if options[i].Short == word[1:2] {
				option, value, attached = &options[i], strings.TrimPrefix(word[2:], "="), len(word) > 2
			}
		}
	}
	if option != nil && option.Takes(mode) {
		return option, value, attached, nil
	}
	problem := &Problem{Cause: "unknown flag " + Quote(flag), Remedy: "see gosandbox " + mode.String() + " --help"}
	if option != nil {
		problem.Cause = mode.String() + " does not take --" + option.Name
	} else if near := Nearest(strings.TrimLeft(flag, "-"), optionNames(1<<mode)); near != "" {
		problem.Remedy = "did you mean --" + near + "?"
	}
	return nil, "", false, problem
}
