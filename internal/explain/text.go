package explain

import (
	"fmt"
	"strings"

	"gosandbox/internal/spec"
)

// maxShown keeps the list short.
const maxShown = 20

// Style is how a report is written.
type Style struct {
	Colour bool
	Member bool // the flags may be more than its call has
}

const (
	red    = "31"
	green  = "32"
	yellow = "33"
)

func (s Style) paint(colour, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// Text is the report for a person. All that came from the command is quoted.
func (r Report) Text(style Style) string {
	if len(r.Findings) == 0 {
		return "gosandbox: nothing was denied\n"
	}
	var out strings.Builder
	var flags []string
	out.WriteString("gosandbox: denied:\n")
	for _, f := range r.Findings[:min(len(r.Findings), maxShown)] {
		fmt.Fprintf(&out, "  %s %s\n", style.paint(red, f.Verbs()), f.Subject())
		flag, note := style.paint(green, f.Flag.String()), style.paint(yellow, f.Note)
		if flag != "" && note != "" {
			note = "  # " + note
		}
		fmt.Fprintf(&out, "      %s%s\n", flag, note)
		if flag != "" && !f.Careful {
			flags = append(flags, f.Flag.String())
		}
	}
	if more := len(r.Findings) - maxShown; more > 0 {
		fmt.Fprintf(&out, "  and %d more, which --status-fd lists\n", more)
	}
	if r.Dropped > 0 {
		fmt.Fprintf(&out, "  and %d denials that there was no room to keep\n", r.Dropped)
	}
	if where := ""; len(flags) > 0 {
		if style.Member {
			where = " to the call"
		}
		fmt.Fprintf(&out, "gosandbox: to allow, add%s: %s\n", where, style.paint(green, strings.Join(flags, " ")))
	}
	return out.String()
}

// Verbs says what was tried.
func (f Finding) Verbs() string {
	verbs := make([]string, len(f.Kinds))
	for i, kind := range f.Kinds {
		verbs[i] = string(kind)
	}
	return strings.Join(verbs, ",")
}

// Who names the programs that tried it.
func (f Finding) Who() string {
	names := make([]string, len(f.Programs))
	for i, name := range f.Programs {
		names[i] = spec.Quote(name)
	}
	return strings.Join(names, ", ")
}

// Subject says what was denied, to whom and how often.
func (f Finding) Subject() string {
	text, times := spec.Quote(f.Item), "once"
	if f.Items > 1 {
		text += fmt.Sprintf(" and %d more", f.Items-1)
	}
	if f.Count > 1 {
		times = fmt.Sprintf("%d times", f.Count)
	}
	return text + " (" + strings.TrimPrefix(f.Who()+", "+times, ", ") + ")"
}

// Event is a finding as a line of --status-fd.
type Event struct {
	Event   string `json:"event"`
	Kind    string `json:"kind"`
	Item    string `json:"item"`
	Items   int    `json:"items"`
	Program string `json:"program"`
	Count   int    `json:"count"`
	Flag    string `json:"flag,omitempty"`
	Note    string `json:"note,omitempty"`
	Careful bool   `json:"careful,omitempty"`
}

// Event describes the finding for a program. JSON cannot hold every byte, and
// lets some control characters through, so an item that has any is shell-quoted.
func (f Finding) Event() Event {
	item := f.Item
	if quoted := spec.Quote(item); quoted[0] == '$' {
		item = quoted
	}
	return Event{"denied", f.Verbs(), item, f.Items, f.Who(), f.Count, f.Flag.String(), f.Note, f.Careful}
}
