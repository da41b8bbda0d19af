// Package darwin turns a spec into a Seatbelt profile, for sandbox-exec on macOS.
// It builds and is tested on every platform.
//
// Seatbelt's precedence decides the profile's shape: of the rules for one
// operation the last that matches wins, and a rule that names an operation beats
// one that names its wildcard, wherever the two stand.
package darwin

import (
	"fmt"
	"strconv"
	"strings"

	"gosandbox/internal/spec"
)

// Profile is a deny-by-default Seatbelt profile. Its text holds nothing that a
// user wrote: paths, names and ports are all parameters.
type Profile struct {
	Text   string
	Params []Param
}

// Param is a value that the text reads with (param "Name").
type Param struct{ Name, Value string }

// Run is what only the launcher knows.
type Run struct {
	Tools     []string // the developer directories that xcode-select has chosen
	Terminals []string // those behind the command's descriptors
	Private   []string // directories where every socket is the command's own
	ProxyPort uint16   // zero if there is no proxy
}

// Generate makes the profile for s, or names the flag that macOS cannot honour.
func Generate(s *spec.Spec, r Run) (*Profile, error) {
	if err := Check(s); err != nil {
		return nil, err
	}
	w := &writer{names: map[string]string{}}
	w.line("(version 1)")
	w.line("(deny default)")
	w.table(base)
	if s.Waived&spec.GuaranteeProcesses != 0 {
		w.section("--waive processes", "(allow signal)")
	}
	if s.Permits&spec.PermitSysVIPC != 0 {
		w.section("--permit sysv-ipc", "(allow ipc-sysv-msg ipc-sysv-sem ipc-sysv-shm)")
	}
	w.files(s, r)
	w.sockets(s, r)
	w.network(s, r)
	w.table(closing)
	return &Profile{w.text.String(), w.params}, nil
}

// Args are the parameters as sandbox-exec takes them.
func (p *Profile) Args() []string {
	args := make([]string, len(p.Params))
	for i, param := range p.Params {
		args[i] = "-D" + param.Name + "=" + param.Value
	}
	return args
}

// String is the text, and then the parameters in comments, quoted for a shell.
func (p *Profile) String() string {
	var out strings.Builder
	out.WriteString(p.Text + "\n; The parameters\n")
	for _, arg := range p.Args() {
		out.WriteString("; " + spec.Quote(arg) + "\n")
	}
	return out.String()
}

type writer struct {
	text   strings.Builder
	params []Param
	names  map[string]string // by value
}

func (w *writer) line(text string) { w.text.WriteString(text + "\n") }

func (w *writer) section(reason string, rules ...string) {
	w.line("\n; " + reason)
	for _, rule := range rules {
		w.line(rule)
	}
}

func (w *writer) table(entries []entry) {
	for _, e := range entries {
		w.section(e.reason, e.rules)
	}
}

// param is the expression for a value.
func (w *writer) param(value string) string {
	name, known := w.names[value]
	if !known {
		name = "P" + strconv.Itoa(len(w.params)+1)
		w.names[value], w.params = name, append(w.params, Param{name, value})
	}
	return fmt.Sprintf(`(param "%s")`, name)
}
