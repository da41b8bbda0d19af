package docs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

// block is a fenced block of a page.
type block struct {
	line     int
	language string
	mark     string // the text of the comment just above it
	text     string
}

// content is a page's fenced blocks, and the prose around them.
type content struct {
	blocks []block
	prose  string
}

func readPage(t testing.TB, name string) (c content) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	var open *block
	var previous, indent string
	for i, line := range strings.Split(string(text), "\n") {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			open, indent = &block{line: i + 1, language: language}, line[:strings.Index(line, "`")]
			if comment, ok := strings.CutPrefix(previous, "<!-- "); ok {
				open.mark = strings.TrimSuffix(comment, " -->")
			}
		case fence:
			c.blocks, open = append(c.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		default:
			c.prose += line + "\n"
		}
		previous = strings.TrimSpace(line)
	}
	if open != nil {
		t.Fatalf("%s:%d: the block has no end", name, open.line)
	}
	return c
}
