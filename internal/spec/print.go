package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// TOML writes the resolved policy as a profile that loads back to the same
// policy. The defaults and the command are comments.
func (s *Spec) TOML() string {
	var out strings.Builder
	if len(s.Command) > 0 {
		out.WriteString("# Command:")
		for _, word := range s.Command {
			out.WriteString(" " + Quote(word))
		}
		out.WriteString("\n")
	}
	for i := range options {
		if o := &options[i]; o.get != nil {
			s.writeKey(&out, o, o.get(s))
		}
	}
	s.writeNarrow(&out)
	out.WriteString("\n# Granted by default, where they exist:\n")
	used := make(map[string]bool, len(s.Used))
	for _, path := range s.Used {
		used[path] = true
	}
	for _, g := range s.Grants {
		if g.Origin != User && (!used[g.Path] || g.Access != Read) {
			fmt.Fprintf(&out, "#   %-6s %s\n", g.Access, Quote(g.Path))
		}
	}
	return out.String()
}

// writeNarrow keeps the table's keys in their order, which decides between
// rules for one path. A key can stand only once, so a value that a later one
// overrides is left out.
func (s *Spec) writeNarrow(out *strings.Builder) {
	var keys []*Option
	values := map[*Option][]string{}
	overridden := map[string]bool{}
	for _, kept := range slices.Backward(s.Narrowing) {
		o := findOption(kept.Name)
		if subject := o.subject(kept.Value); !overridden[subject] {
			overridden[subject] = !o.try // a try may come to nothing
			if values[o] == nil {
				keys = append(keys, o)
			}
			values[o] = append(values[o], kept.Value)
		}
	}
	if len(keys) > 0 {
		out.WriteString("\n[narrow]\n")
	}
	for _, o := range slices.Backward(keys) {
		slices.Reverse(values[o])
		s.writeKey(out, o, values[o])
	}
}

// subject is equal for two settings if the later one overrides the earlier.
func (o *Option) subject(value string) string {
	switch {
	case !o.List:
		return o.Name
	case o.Topic == topicFiles && o.Name != "use":
		return value
	case o.Topic == topicEnv:
		name, _, _ := strings.Cut(value, "=")
		return "$" + name
	}
	return o.Name + " " + value
}

func (s *Spec) writeKey(out *strings.Builder, o *Option, values []string) {
	written := make([]string, len(values))
	for i, value := range values {
		written[i] = s.TOMLValue(o.Kind, value)
	}
	switch {
	case len(values) == 0:
	case !o.List:
		fmt.Fprintf(out, "%s = %s\n", o.Name, written[0])
	case len(values) == 1:
		fmt.Fprintf(out, "%s = [%s]\n", o.Name, written[0])
	default:
		fmt.Fprintf(out, "%s = [\n  %s,\n]\n", o.Name, strings.Join(written, ",\n  "))
	}
}

// TOMLValue writes one value of an option as a profile would have it.
func (s *Spec) TOMLValue(kind Kind, value string) string {
	switch kind {
	case KindSwitch:
		return value
	case KindNumber:
		return formatDecimal(decimal(strings.TrimPrefix(value, "+")))
	case KindPath, KindSocket:
		if s.Cache != "" && Within(value, s.Cache) && s.Dir != value { // by name, because it may not exist yet
			return tomlString("${" + cacheVar + "}" + literal(value[len(s.Cache):]))
		}
		return QuotePath(value)
	}
	return tomlString(value)
}

// QuotePath writes a path as a TOML string that a profile reads as exactly
// that path, whatever bytes it holds.
func QuotePath(path string) string {
	if strings.HasPrefix(path, "~") {
		path = "./" + path
	}
	return tomlString(literal(path))
}

// tomlString writes a byte that is not UTF-8, which TOML cannot hold, as the
// profile language's ${0xNN}.
func tomlString(text string) string {
	out := []byte{'"'}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, "${0x%02X}", text[0])
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case unprintable(r):
			out = fmt.Appendf(out, `\U%08X`, r)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out) + `"`
}

func (s *Spec) rules(access Access) (paths []string) {
	for _, g := range s.Grants {
		if g.Origin == User && g.Access == access {
			paths = append(paths, g.Path)
		}
	}
	return paths
}

func (e Env) removed() (names []string) {
	for _, v := range e.Vars {
		if v.Op == EnvUnset {
			names = append(names, v.Name)
		}
	}
	return names
}

// given lists the values of env that no later unset-env removes.
func (e Env) given() (values []string) {
	removed := map[string]bool{}
	for _, v := range slices.Backward(e.Vars) {
		switch {
		case v.Op == EnvUnset || removed[v.Name]:
			removed[v.Name] = true
		case v.Op == EnvPass:
			values = append(values, v.Name)
		case v.Op == EnvSet:
			values = append(values, v.Name+"="+literal(v.Value))
		default:
			values = append(values, v.Name+"="+v.Value)
		}
	}
	slices.Reverse(values)
	return values
}

func ifSet[T comparable](value T, format func(T) string) []string {
	var zero T
	if value == zero {
		return nil
	}
	return []string{format(value)}
}

func ifOn(on bool) []string { return ifSet(on, strconv.FormatBool) }

func ifDescriptor(fd int) []string {
	if fd < 0 {
		return nil
	}
	return []string{strconv.Itoa(fd)}
}

func texts[T fmt.Stringer](values []T) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = value.String()
	}
	return out
}

func verbatim(text string) string { return text }

func formatDecimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
