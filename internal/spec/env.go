package spec

import (
	"os"
	"slices"
	"strings"
)

// The variables through which gosandbox is told things. The command never
// inherits them.
const (
	SpecVar = "GOSANDBOX_SPEC"
	CallVar = "GOSANDBOX_CALL"
)

// Env describes the command's environment. It names the caller's variables
// but holds none of their values, so it is safe to print and to serialise.
type Env struct {
	Inherit bool     // start from all of the caller's variables
	Clear   bool     // start from nothing, not even the base list
	Vars    []EnvVar // applied in order
}

// EnvVar is one change to the environment.
type EnvVar struct {
	Op    EnvOp
	Name  string
	Value string

	pinned *string
}

// EnvOp is what an EnvVar does.
type EnvOp uint8

// The changes to an environment.
const (
	EnvSet    EnvOp = iota // to Value
	EnvPass                // the caller's value, if it has one
	EnvUnset               // remove it
	EnvExpand              // to Value, a template that names the caller's variables
)

// Keeps says whether the caller's variable is passed on without being named.
func (e Env) Keeps(name string) bool {
	switch name {
	case SpecVar, CallVar:
		return false
	case "PATH", "TERM", "COLORTERM", "NO_COLOR", "LANG", "TZ", "USER", "LOGNAME", "CI":
		return !e.Clear
	}
	return !e.Clear && (e.Inherit || strings.HasPrefix(name, "LC_"))
}

// Resolve returns the value that v gives its variable, if it gives one.
func (v EnvVar) Resolve(caller Variables) (string, bool) {
	switch {
	case v.pinned != nil:
		return *v.pinned, true
	case v.Op == EnvPass:
		value, ok := caller[v.Name]
		return value, ok
	case v.Op == EnvExpand:
		return fill(v.Value, func(name string) string { return caller[name] }), true
	}
	return v.Value, v.Op == EnvSet
}

// Pin fixes the values that e takes from its caller, so that the members of a
// call get the holder's. The values stay in this process: they are left out of
// JSON and TOML.
func (e Env) Pin(caller []string) Env {
	variables := ParseVariables(caller)
	vars := make([]EnvVar, 0, len(e.Vars))
	for _, v := range e.Vars {
		if value, ok := v.Resolve(variables); ok {
			v.pinned = &value
		} else if v.Op == EnvPass {
			continue
		}
		vars = append(vars, v)
	}
	e.Vars = vars
	return e
}

// Lookup returns the value that the command will see, if it will see one.
func (e Env) Lookup(name string, c Caller) (string, bool) {
	for _, v := range slices.Backward(e.Vars) {
		if v.Name != name {
			continue
		}
		if value, ok := v.Resolve(ParseVariables(c.Env)); ok || v.Op == EnvUnset {
			return value, ok
		}
	}
	if !e.Keeps(name) {
		return "", false
	}
	return c.lookup(name)
}

// Variables is an environment by name.
type Variables map[string]string

// ParseVariables indexes NAME=VALUE entries. As with getenv, the first entry
// of a name wins.
func ParseVariables(entries []string) Variables {
	variables := make(Variables, len(entries))
	for _, entry := range slices.Backward(entries) {
		if name, value, ok := strings.Cut(entry, "="); ok {
			variables[name] = value
		}
	}
	return variables
}

func (c Caller) lookup(name string) (string, bool) {
	for _, entry := range c.Env {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// Getenv is the value of one of the caller's variables, or "".
func (c Caller) Getenv(name string) string {
	value, _ := c.lookup(name)
	return value
}

// A template is text in which ${NAME} is a variable of the caller and $$ is a
// dollar sign. literal makes one that means exactly text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func fill(template string, getenv func(string) string) string {
	return os.Expand(template, func(name string) string {
		if name == "$" {
			return name
		}
		return getenv(name)
	})
}

// parseEnv reads NAME or NAME=TEMPLATE.
func parseEnv(text string) (EnvVar, error) {
	name, template, hasValue := strings.Cut(text, "=")
	v := EnvVar{Op: EnvPass, Name: name}
	if hasValue {
		v.Op = EnvSet
		value := fill(template, func(string) string { v.Op = EnvExpand; return "" })
		if v.Value = template; v.Op == EnvSet {
			v.Value = value
		}
	}
	return v, checkEnvName(name)
}

func checkEnvName(name string) error {
	if name == "" || strings.ContainsAny(name, "=$") || strings.ContainsFunc(name, unprintable) {
		return &Problem{Cause: Quote(name) + " is not the name of a variable"}
	}
	return nil
}

// IsEnvName says whether a flag or a profile can name this variable.
func IsEnvName(name string) bool { return checkEnvName(name) == nil }
