package learn

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gosandbox/internal/explain"
	"gosandbox/internal/spec"
)

// line is one value of a key, in TOML.
type line struct{ value, comment string }

// Profile returns the text of the profile, and what its reader must be told.
func (l *Lesson) Profile() (text string, warnings []string) {
	options := spec.Options()
	lines := map[string][]line{}
	add := func(name, value, comment string) {
		kind := options[slices.IndexFunc(options, func(o spec.Option) bool { return o.Name == name })].Kind
		lines[name] = append(lines[name], line{l.spell(kind, value), comment})
	}
	for _, given := range l.Policy.Sub.Given {
		add(given.Name, given.Value, "as given")
	}
	if names := l.variables(); len(names) > 0 {
		for i, name := range names {
			names[i] = l.spell(spec.KindEnv, name)
		}
		lines["env"] = append(lines["env"], line{strings.Join(names, ", "), "the places that these name were used"})
	}
	report := l.Report(l.Setting)
	slices.SortStableFunc(report.Findings, func(a, b explain.Finding) int { return cmp.Compare(a.Flag.Value, b.Flag.Value) })
	for _, f := range report.Findings {
		if f.Flag.Name == "" || f.Flag.Value == "" {
			warnings = append(warnings, "left out: "+f.Verbs()+" "+f.Subject()+": "+cmp.Or(f.Note, f.Flag.String()))
			continue
		}
		comment := strings.TrimPrefix(f.Who()+": "+f.Verbs(), ": ")
		if f.Careful {
			comment += "; " + f.Note
			warnings = append(warnings, f.Flag.String()+": "+f.Note)
		}
		add(f.Flag.Name, f.Flag.Value, comment)
	}
	if report.Dropped > 0 {
		warnings = append(warnings, fmt.Sprintf("left out: %d uses that there was no room to keep; grant the largest directory, and learn again", report.Dropped))
	}

	var out strings.Builder
	out.WriteString("# Learnt from one run of:")
	for _, word := range l.Policy.Command {
		out.WriteString(" " + spec.Quote(word))
	}
	out.WriteString("\n# It holds what that run used beyond the defaults. Read it before you rely on it.\n")
	for _, warning := range warnings {
		if strings.HasPrefix(warning, "left out") {
			out.WriteString("# " + warning + "\n")
		}
	}
	for _, o := range options {
		writeKey(&out, o, lines[o.Name])
	}
	return out.String(), warnings
}

func writeKey(out *strings.Builder, o spec.Option, lines []line) {
	switch {
	case len(lines) == 0:
	case !o.List:
		last := lines[len(lines)-1]
		fmt.Fprintf(out, "%s = %s  # %s\n", o.Name, last.value, last.comment)
	default:
		fmt.Fprintf(out, "%s = [\n", o.Name)
		for _, l := range lines {
			fmt.Fprintf(out, "  %s,  # %s\n", l.value, l.comment)
		}
		out.WriteString("]\n")
	}
}

// spell writes a value in TOML, and a path so that it holds for another checkout
// or another user: from the working directory, or from ~.
func (l *Lesson) spell(kind spec.Kind, value string) string {
	if !path.IsAbs(value) || kind != spec.KindPath && kind != spec.KindSocket && kind != spec.KindProfile {
		return l.Policy.TOMLValue(kind, value)
	}
	dir := l.Policy.Dir
	near := path.Dir(dir)
	if l.Shared(near) {
		near = dir
	}
	// A relative profile would start at the file that names it, and chdir at the caller.
	if relative, err := filepath.Rel(dir, value); err == nil && kind != spec.KindProfile && value != dir &&
		!l.Shared(near) && spec.Within(value, near) && (!spec.Within(value, cmp.Or(l.Home, "~")) || spec.Within(near, l.Home)) {
		if relative[0] == '@' {
			relative = "./" + relative
		}
		return spec.QuotePath(relative)
	}
	if l.Home != "" && l.Home != "/" && spec.Within(value, l.Home) {
		return `"~` + spec.QuotePath(value[len(l.Home):])[1:]
	}
	return spec.QuotePath(value)
}
