package spec

import (
	"strconv"
	"strings"
)

const (
	maxDefaults  = 8       // how deep ${A:-${B:-...}} may nest
	maxExpansion = 1 << 17 // the kernel's limit on one variable, MAX_ARG_STRLEN
	nameLetters  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
)

// unsetError is the name of a variable that is unset or empty.
type unsetError string

func (e unsetError) Error() string {
	return "$" + string(e) + " is not set; set it, or give a default with ${" + string(e) + ":-DEFAULT}"
}

// expandPath expands a leading ~ and the variables in a profile's path.
func (b *builder) expandPath(text string, src *source) (string, error) {
	if strings.HasPrefix(text, "~") && tilde(text) == text {
		return "", &Problem{Cause: Quote(text) + ": only ~ and ~/ are expanded", Remedy: "write the whole path, or " + Quote("./"+text)}
	}
	template, err := b.expand(tilde(text), src, 0)
	if err != nil {
		return "", err
	}
	path := fill(template, func(name string) string { return b.variables[name] })
	if path == "" {
		return "", unsetError(strings.Trim(text, "${}:-"))
	}
	return path, nil
}

func tilde(text string) string {
	if text == "~" || strings.HasPrefix(text, "~/") {
		return "${HOME}" + text[1:]
	}
	return text
}

// expand turns a profile's text into a template: defaults are chosen and our
// own variables filled in, while the caller's stay names, because they may be
// secrets.
func (b *builder) expand(text string, src *source, depth int) (string, error) {
	var out strings.Builder
	for size := 0; ; {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		reference, rest, err := cutReference(after)
		if err != nil {
			return "", err
		}
		piece, err := b.reference(reference, src, depth)
		if err != nil {
			return "", err
		}
		if size += len(fill(piece, func(name string) string { return b.variables[name] })); size > maxExpansion {
			return "", &Problem{Cause: "the value expands to more than 128 KiB"}
		}
		out.WriteString(piece)
		text = rest
	}
}

// cutReference splits the text after a $. The reference is "" for a dollar
// sign that stands for itself.
func cutReference(text string) (reference, rest string, err error) {
	if rest, ok := strings.CutPrefix(text, "$"); ok {
		return "", rest, nil
	}
	if !strings.HasPrefix(text, "{") {
		rest = strings.TrimLeft(text, nameLetters)
		return text[:len(text)-len(rest)], rest, nil
	}
	open := 0
	for i, c := range text {
		switch c {
		case '{':
			open++
		case '}':
			if open--; open == 0 && i > 1 {
				return text[1:i], text[i+1:], nil
			}
		}
	}
	return "", "", badReference("$" + text)
}

func badReference(text string) error {
	return &Problem{Cause: Quote(text) + " is not a variable", Remedy: "write $NAME, ${NAME} or ${NAME:-DEFAULT}, or $$ for a dollar sign"}
}

func (b *builder) reference(reference string, src *source, depth int) (string, error) {
	if reference == "" {
		return "$$", nil
	}
	if hex, ok := strings.CutPrefix(reference, "0x"); ok {
		if c, err := strconv.ParseUint(hex, 16, 8); err == nil && c >= 0x80 {
			return string([]byte{byte(c)}), nil
		}
	}
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	if name == "" || strings.Trim(name, nameLetters) != "" || name[0] <= '9' {
		return "", badReference("${" + reference + "}")
	}
	switch value, ours := b.variable(name, src); {
	case value != "" && ours:
		return literal(value), nil
	case value != "":
		return "${" + name + "}", nil
	case !hasFallback:
		return "", unsetError(name)
	case depth == maxDefaults:
		return "", &Problem{Cause: "defaults nest more than " + strconv.Itoa(maxDefaults) + " deep"}
	}
	return b.expand(tilde(fallback), src, depth+1)
}
