package spec

import (
	"errors"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

const (
	narrowTable = "narrow"
	maxNesting  = 64
)

// source is one profile's text.
type source struct {
	name string // for messages
	dir  string // $GOSANDBOX_PROFILE_DIR; "" if it is not a file
	text string

	meta        toml.MetaData
	top, narrow map[string]toml.Primitive
}

// settings reads the profile, in the order of its keys.
func (src *source) settings() (settings []setting, err error) {
	if nesting(src.text) > maxNesting {
		return nil, &Problem{Cause: src.name + ": brackets or dotted keys nest more than " + strconv.Itoa(maxNesting) + " deep"}
	}
	if src.meta, err = toml.Decode(src.text, &src.top); err != nil {
		if bad, ok := errors.AsType[toml.ParseError](err); ok {
			return nil, &Problem{
				Cause:  src.name + ":" + strconv.Itoa(bad.Position.Line) + ": " + printable(bad.Message),
				Remedy: `a profile is TOML, such as: ro = ["/srv/data"]`,
			}
		}
		return nil, prefixed(src.name, err)
	}
	if table, ok := src.top[narrowTable]; ok {
		kind := src.meta.Type(narrowTable)
		if kind != "Hash" && kind != "" || src.meta.PrimitiveDecode(table, &src.narrow) != nil {
			return nil, &Problem{Cause: src.locate(narrowTable, false) + ": narrow must be a table", Remedy: "write [narrow] on a line of its own"}
		}
	}
	for _, key := range src.meta.Keys() {
		narrow := key[0] == narrowTable
		if narrow {
			key = key[1:]
		}
		if len(key) > 0 {
			more, err := src.key(key[0], narrow)
			if err != nil {
				return nil, err
			}
			settings = append(settings, more...)
		}
	}
	return settings, nil
}

func (src *source) key(name string, narrow bool) (settings []setting, err error) {
	place := inProfile
	if narrow {
		place = inNarrow
	}
	option := findOption(name)
	if option == nil || option.places&place == 0 {
		problem := &Problem{Cause: src.locate(name, narrow) + ": unknown key " + Quote(name), Remedy: "the keys are the long flags of gosandbox run"}
		if option != nil && option.InProfile() {
			problem.Cause, problem.Remedy = src.locate(name, narrow)+": "+name+" cannot be set in [narrow]", "move it above the [narrow] line"
		} else if near := Nearest(name, append(optionNames(place), narrowTable)); near != "" && option == nil {
			problem.Remedy = "did you mean " + near + "?"
		}
		return nil, problem
	}
	s := setting{option: option, source: src, narrow: narrow}
	var values tomlValues
	err = src.meta.PrimitiveDecode(src.value(name, narrow), &values)
	if err != nil || values.list && !option.List {
		return nil, s.blame(&Problem{Cause: "the value has the wrong type", Remedy: "write " + name + " = " + option.example()})
	}
	for _, s.value = range values.texts {
		settings = append(settings, s)
	}
	return settings, nil
}

func (o *Option) example() string {
	switch {
	case o.Kind == KindSwitch:
		return "true"
	case o.Kind == KindNumber:
		return o.Value
	case o.List:
		return `["` + o.Value + `"]`
	}
	return `"` + o.Value + `"`
}

func (src *source) value(name string, narrow bool) toml.Primitive {
	if narrow {
		return src.narrow[name]
	}
	return src.top[name]
}

// locate returns FILE:LINE for a key. The library tells a key's line only in
// an error, so this provokes one.
func (src *source) locate(name string, narrow bool) string {
	err := src.meta.PrimitiveDecode(src.value(name, narrow), &refusal{})
	if at, ok := errors.AsType[toml.ParseError](err); ok && at.Position.Line > 0 {
		return src.name + ":" + strconv.Itoa(at.Position.Line)
	}
	return src.name
}

type refusal struct{}

func (*refusal) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// tomlValues is a scalar or a list of them, as a flag would spell each.
type tomlValues struct {
	texts []string
	list  bool
}

func (v *tomlValues) UnmarshalTOML(data any) error {
	items := []any{data}
	if list, ok := data.([]any); ok {
		items, v.list = list, true
	}
	for _, item := range items {
		switch item := item.(type) {
		case string:
			v.texts = append(v.texts, item)
		case bool:
			v.texts = append(v.texts, strconv.FormatBool(item))
		case int64:
			v.texts = append(v.texts, strconv.FormatInt(item, 10))
		case float64:
			v.texts = append(v.texts, formatDecimal(item))
		default:
			return errors.ErrUnsupported
		}
	}
	return nil
}

// nesting bounds how deep the tables and lists in text go, because the
// library's cost grows with the square of that. It skips strings and comments.
func nesting(text string) (deepest int) {
	var outer []int // the depth before each open bracket
	depth := 0
	for i := 0; i < len(text) && deepest <= maxNesting; i++ {
		switch c := text[i]; c {
		case '[', '{':
			outer = append(outer, depth)
			depth++
		case ']', '}':
			if n := len(outer); n > 0 {
				depth, outer = outer[n-1], outer[:n-1]
			}
		case '.':
			depth++
		case '\n', ',': // ends a key, but not those that lead to its bracket
			if depth = 0; len(outer) > 0 {
				depth = outer[len(outer)-1] + 1
			}
		case '#':
			for i+1 < len(text) && text[i+1] != '\n' {
				i++
			}
		case '"', '\'':
			quote := text[i : i+1]
			if triple := strings.Repeat(quote, 3); strings.HasPrefix(text[i:], triple) {
				quote = triple
			}
			for i += len(quote); i < len(text) && !strings.HasPrefix(text[i:], quote); i++ {
				if c == '"' && text[i] == '\\' {
					i++
				}
			}
			for i += len(quote) - 1; len(quote) == 3 && i+1 < len(text) && text[i+1] == c; {
				i++
			}
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

// printable keeps a library's message, which may quote the file, from
// controlling a terminal.
func printable(message string) string {
	return strings.Map(func(r rune) rune {
		if unprintable(r) {
			return '?'
		}
		return r
	}, message)
}
