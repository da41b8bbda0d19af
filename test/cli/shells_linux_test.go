package cli

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"gosandbox/test/rig"
)

const bashCompletion = "/usr/share/bash-completion/bash_completion"

// Each line is typed into a real shell, with a tab where the bar is.
func TestTabInTheShells(t *testing.T) {
	t.Parallel()
	lines := []string{
		"egr|ess-broker",
		"run --time|out",
		"run --memory-by wa|tch",
		"run --ro . --ro notes|.txt",
		"run --chdir su|b",
		"run -p pyt|hon",
		"run -p ./loc|al.toml",
		"run -e FIXTURE_|TOKEN",
		"run --no-cwd -- gosand|box",
		"run cat notes|.txt",
		"profile show min|e",
		"run -p odd|", // a name that needs quoting is never offered
	}
	for _, shell := range []struct{ command, setup string }{
		{"bash --norc --noprofile", ". " + bashCompletion + "; . <(gosandbox completion bash)"},
		{"zsh -f", "bindkey -e; autoload compinit; compinit -uD; . <(gosandbox completion zsh)"},
		{"fish --no-config --private", "gosandbox completion fish | source"},
	} {
		args := strings.Fields(shell.command)
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			rig.Need(t, args[0])
			if _, err := os.Stat(bashCompletion); err != nil && args[0] == "bash" {
				rig.Lacks(t, "bash-completion")
			}
			b := rig.New(t, os.Geteuid())
			b.Env = append(b.Env, "FIXTURE_TOKEN=1")
			profiles := b.Home + "/.config/gosandbox/profiles/"
			for _, file := range []string{"notes.txt", "local.toml", "sub/file", "typed", profiles + "mine.toml", profiles + "odd$(echo).toml"} {
				b.Write(file, "")
			}
			cmd := b.Command(args[0], args[1:]...)
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
			b.Must(err)
			t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() })
			go func() { _, _ = io.Copy(io.Discard, terminal) }()
			// enter types keys, and returns the line that they add to the file.
			enter := func(keys string) string {
				before := b.Read("typed")
				_, err := terminal.WriteString(keys + "\r")
				b.Must(err)
				b.Eventually("the shell runs "+keys, func() bool { return strings.HasSuffix(b.Read("typed")[len(before):], "\n") })
				return strings.TrimRight(b.Read("typed")[len(before):], "/\n")
			}
			enter(shell.setup + "; echo ready >>typed")
			for _, line := range lines {
				typed, rest, _ := strings.Cut("gosandbox "+line, "|")
				if got := enter(typed + "\t\x01echo >>typed "); got != typed+rest { // Ctrl-A goes to the line's start
					t.Errorf("%q became %q, want %q", typed, got, typed+rest)
				}
			}
		})
	}
}
