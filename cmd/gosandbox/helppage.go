package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gosandbox/internal/spec"
)

const (
	pageWidth  = 80
	termColumn = 24 // the width of a subcommand's or a flag's own column
)

// helpPage opens with examples, since most readers want one to copy.
func helpPage(cmd *cobra.Command) string {
	var p page
	p.wrap("", "", cmd.Short+".", "")
	p.heading("Examples")
	for example := range strings.Lines(strings.TrimSpace(cmd.Example)) {
		p.wrap("  ", "      ", example, ` \`)
	}
	p.heading("Usage")
	p.wrap("  ", "      ", synopsis(cmd), "")
	if !cmd.HasParent() {
		p.heading("Subcommands")
		for _, sub := range cmd.Commands() {
			p.row(sub.Name(), sub.Short)
		}
		p.heading("Flags")
		p.row("-h, --help", "print help")
		p.row("    --version", "print the version")
	}
	for _, sub := range subcommands() {
		if sub.name == cmd.Name() {
			p.flags(sub.mode)
		}
	}
	for paragraph := range strings.Lines(cmd.Long) {
		p.WriteString("\n")
		p.wrap("", "", paragraph, "")
	}
	return p.String()
}

type page struct{ strings.Builder }

func (p *page) heading(title string) { p.WriteString("\n" + title + ":\n") }

// flags lists them by topic, and first those that run does not have.
func (p *page) flags(mode spec.Mode) {
	all := slices.DeleteFunc(spec.Options(), func(o spec.Option) bool { return !o.Takes(mode) })
	topic := ""
	for _, shared := range []bool{false, true} {
		for _, o := range all {
			if o.Takes(spec.ModeRun) != shared {
				continue
			}
			if o.Topic != topic {
				topic = o.Topic
				p.heading(topic)
			}
			p.row(flagTerm(o), o.Help)
		}
	}
}

func flagTerm(o spec.Option) string {
	term := "    --" + o.Name
	if o.Short != "" {
		term = "-" + o.Short + ", --" + o.Name
	}
	if o.Kind == spec.KindOptional {
		return term + "[=" + o.Value + "]"
	}
	return strings.TrimRight(term+" "+o.Value, " ")
}

func (p *page) row(term, text string) {
	first, indent := fmt.Sprintf("  %-*s  ", termColumn, term), strings.Repeat(" ", termColumn+4)
	if len(term) > termColumn {
		p.WriteString("  " + term + "\n")
		first = indent
	}
	p.wrap(first, indent, text, "")
}

// wrap fills lines with text. The first starts with first and the others with
// indent; all but the last end with more.
func (p *page) wrap(first, indent, text, more string) {
	line, words := first, strings.Fields(text)
	for i, word := range words {
		if i == len(words)-1 && len(line)+1+len(word) <= pageWidth {
			more = ""
		}
		switch {
		case i == 0:
			line += word
		case len(line)+1+len(word)+len(more) > pageWidth:
			p.WriteString(line + more + "\n")
			line = indent + word
		default:
			line += " " + word
		}
	}
	p.WriteString(line + "\n")
}
