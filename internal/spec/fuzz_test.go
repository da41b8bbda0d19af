package spec

import (
	"bytes"
	"strings"
	"testing"
)

// FuzzValues checks that an accepted value is in range, and can be written back.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"512M", "1.5GiB", "8192T", "0.01", "1h30m", "3:4", "NaN", "1e9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseSize(text)
		if again, _ := ParseSize(FormatSize(size)); err == nil && (size <= 0 || again != size) {
			t.Errorf("the size %d comes back as %d", size, again)
		}
		checkPrintable(t, err)
		d, err := parseDuration(text)
		if again, _ := parseDuration(d.String()); err == nil && (d <= 0 || again != d) {
			t.Errorf("the duration %v comes back as %v", d, again)
		}
		checkPrintable(t, err)
		fd, err := parsePassFD(text)
		if again, _ := parsePassFD(fd.String()); err == nil && (min(fd.From, fd.To) < 0 || again != fd) {
			t.Errorf("the descriptor %v comes back as %v", fd, again)
		}
		checkPrintable(t, err)
	})
}

// FuzzGitConfig checks that a value is fit for the environment, and that no text
// hides a setting on the lines after it.
func FuzzGitConfig(f *testing.F) {
	f.Add("[user]\n\tname = \"A \\\"B\" # c\n[includeIf \"gitdir:~/x/\"] path=y\\")
	f.Add("=\\\x00")
	f.Fuzz(func(t *testing.T, text string) {
		settings := parseGitConfig(text + "\n[User]\nName = last\n")
		if last := settings[len(settings)-1]; last.Name != "user.name" || last.Value != "last" {
			t.Errorf("the last setting is %q", last)
		}
		for _, s := range settings {
			if strings.ContainsAny(s.Value, "\x00\n") {
				t.Errorf("the value %q", s.Value)
			}
		}
	})
}

// FuzzInterpreter checks that a #! line names only programs that are written in it.
func FuzzInterpreter(f *testing.F) {
	f.Add([]byte("#! /usr/bin/env -S -u A PATH=/bin\tlang -x\r\x00"))
	f.Add([]byte("#!env -C"))
	f.Fuzz(func(t *testing.T, line []byte) {
		words := interpreter(line)
		command, dirs := envCommand(words[min(1, len(words)):], "")
		if len(words) > 0 && !bytes.HasPrefix(line, []byte("#!")) || !bytes.Contains(line, []byte(dirs)) {
			t.Errorf("words %q, PATH %q", words, dirs)
		}
		for _, word := range append(words, command...) {
			if word == "" || strings.ContainsAny(word, " \t\x00") || !bytes.Contains(line, []byte(word)) {
				t.Errorf("the word %q", word)
			}
		}
	})
}
