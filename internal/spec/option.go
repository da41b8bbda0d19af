package spec

import "slices"

// Mode is the subcommand whose flags are being read.
type Mode uint8

// The subcommands that take flags.
const (
	ModeRun Mode = iota
	ModeHold
	ModeJoin
	ModeProbe
	ModeLearn
	ModeBroker
	ModeNone // a subcommand that has none of these flags
)

var modeNames = []string{"run", "call-hold", "call-join", "probe", "learn", "egress-broker", ""}

// String is the subcommand's name.
func (m Mode) String() string { return modeNames[m] }

// places is a set of the places where an option may be written.
type places uint8

const (
	inRun places = 1 << iota // the first six follow Mode
	inHold
	inJoin
	inProbe
	inLearn
	inBroker
	inProfile
	inNarrow

	inCall    = inRun | inHold | inProbe | inLearn | inProfile
	inCommand = inCall | inJoin
	inPolicy  = inCommand | inNarrow
)

// Kind is the form of an option's value.
type Kind uint8

// The forms of a value.
const (
	KindSwitch   Kind = iota // none
	KindOptional             // none, or a word after "="
	KindText                 // a word that the option itself reads
	KindNumber               // a number
	KindPath                 // a file or a directory
	KindSocket               // a path, or @name
	KindEnv                  // NAME or NAME=VALUE
	KindProfile              // a profile's name or file
)

// Option is a flag and the profile key of the same name.
type Option struct {
	Name    string
	Short   string // one letter, or ""
	Value   string // the placeholder that help shows; "" for a switch
	Kind    Kind
	List    bool     // values add up; otherwise the last one wins
	Choices []string // every valid value, where there are few
	Topic   string   // the heading that help puts it under
	Help    string

	places places
	try    bool // a value that names something missing is skipped
	// set gets "true" or "false" for a switch, an absolute path for a path,
	// and a template for a variable's value.
	set func(b *builder, value string) error
	get func(s *Spec) []string // the values that would make s again
}

// Options lists every option, topic by topic.
func Options() []Option { return slices.Clone(options) }

// Takes says whether the subcommand has this flag.
func (o Option) Takes(m Mode) bool { return m != ModeNone && o.places&(1<<m) != 0 }

// InProfile says whether the option is a profile key.
func (o Option) InProfile() bool { return o.places&inProfile != 0 }

// InNarrow says whether the option is a key of the [narrow] table.
func (o Option) InNarrow() bool { return o.places&inNarrow != 0 }

func findOption(name string) *Option {
	for i := range options {
		if options[i].Name == name {
			return &options[i]
		}
	}
	return nil
}

func optionNames(in places) (names []string) {
	for _, o := range options {
		if o.places&in != 0 {
			names = append(names, o.Name)
		}
	}
	return names
}
