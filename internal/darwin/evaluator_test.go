package darwin

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The evaluator reads a profile's text and judges by the precedence that other
// projects have documented for Seatbelt. It shares no code with the generator.

// form is a word, a string in its quotes, or a list.
type form struct {
	atom string
	list []form
}

var token = regexp.MustCompile(`;[^\n]*|#?"[^"\\]*"|[()]|[^\s()";]+|\S`)

func parse(t testing.TB, text string) []form {
	stack := [][]form{nil}
	for _, word := range token.FindAllString(text, -1) {
		top := len(stack) - 1
		switch {
		case word[0] == ';':
		case word == "(":
			stack = append(stack, nil)
		case word == `"` || word == ")" && top == 0:
			t.Fatalf("stray %s in the profile", word)
		case word == ")":
			stack[top-1] = append(stack[top-1], form{list: stack[top]})
			stack = stack[:top]
		default:
			stack[top] = append(stack[top], form{atom: word})
		}
	}
	if len(stack) != 1 {
		t.Fatal("the profile has an open list")
	}
	return stack[0]
}

type rule struct {
	allow   bool
	filters []form // any may match; none matches all
}

type evaluator struct {
	t      testing.TB
	rules  map[string][]rule // by operation
	params map[string]string
}

func evaluate(t testing.TB, p *Profile) *evaluator {
	e := &evaluator{t, map[string][]rule{}, map[string]string{}}
	for _, arg := range p.Args() {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "-D"), "=")
		e.params[name] = value
	}
	for _, f := range parse(t, p.Text)[1:] {
		verb, rest := f.list[0].atom, f.list[1:]
		if verb != "allow" && verb != "deny" {
			t.Fatalf("unknown rule %q", verb)
		}
		split := slices.IndexFunc(rest, func(f form) bool { return f.atom == "" })
		if split < 0 {
			split = len(rest)
		}
		for _, operation := range rest[:split] {
			e.rules[operation.atom] = append(e.rules[operation.atom], rule{verb == "allow", rest[split:]})
		}
	}
	return e
}

// allows tries the operation's own rules, then those of each wildcard above it.
// Among them the last with a matching filter wins, and then the last with none.
// The target is a path, a name, or "tcp HOST:PORT".
func (e *evaluator) allows(operation, target string) bool {
	names := []string{operation}
	for end := len(operation); end > 0; end = strings.LastIndexByte(operation[:end], '-') {
		names = append(names, operation[:end]+"*")
	}
	for _, name := range append(names, "default") {
		for _, filtered := range []bool{true, false} {
			for _, r := range slices.Backward(e.rules[name]) {
				if filtered && slices.ContainsFunc(r.filters, func(f form) bool { return e.matches(f, target) }) || !filtered && len(r.filters) == 0 {
					return r.allow
				}
			}
		}
	}
	e.t.Fatal("the profile has no default")
	return false
}

func (e *evaluator) matches(f form, target string) bool {
	args := f.list[1:]
	switch kind := f.list[0].atom; kind {
	case "literal", "global-name", "sysctl-name", "target", "fcntl-command", "ioctl-command":
		return slices.ContainsFunc(args, func(arg form) bool { return e.value(arg) == target })
	case "subpath":
		dir := e.value(args[0])
		return target == dir || strings.HasPrefix(target, strings.TrimSuffix(dir, "/")+"/")
	case "sysctl-name-prefix":
		return strings.HasPrefix(target, e.value(args[0]))
	case "regex":
		return regexp.MustCompile(e.value(args[0])).MatchString(target)
	case "extension":
		return false
	case "require-all":
		return !slices.ContainsFunc(args, func(f form) bool { return !e.matches(f, target) })
	case "remote", "local":
		if args[0].atom == "unix-socket" {
			return e.matches(args[1], target)
		}
		proto, address, isIP := strings.Cut(target, " ")
		want := e.value(args[1])
		return isIP && (args[0].atom == "ip" || args[0].atom == proto) && (want == "*:*" || want == address)
	default:
		e.t.Fatalf("unknown filter %q", kind)
		return false
	}
}

func (e *evaluator) value(f form) string {
	if f.atom != "" {
		return strings.Trim(f.atom, `#"`)
	}
	value, defined := e.params[e.value(f.list[1])]
	if f.list[0].atom != "param" || !defined {
		e.t.Fatalf("%v is not a defined parameter", f)
	}
	return value
}

func TestEvaluatorFollowsTheDocumentedPrecedence(t *testing.T) {
	const a, ab = ` (subpath "/a"))`, ` (subpath "/a/b"))`
	for _, c := range []struct {
		why, rules string
		want       bool
	}{
		{"the default", "", false},
		{"the last match wins, however wide", "(deny file-read*" + ab + "(allow file-read*" + a, true},
		{"the last match wins", "(allow file-read*" + a + "(deny file-read*" + ab, false},
		{"a named operation beats a later wildcard", "(deny file-read-data" + a + "(allow file-read*" + ab, false},
		{"a later bare allow undoes no filtered deny", "(deny file-read*" + a + "(allow file-read*)", false},
		{"a bare rule covers everything", "(allow file-read*)", true},
	} {
		e := evaluate(t, &Profile{Text: "(version 1)(deny default)" + c.rules})
		if got := e.allows("file-read-data", "/a/b/c"); got != c.want {
			t.Errorf("%s: got %v", c.why, got)
		}
	}
}
