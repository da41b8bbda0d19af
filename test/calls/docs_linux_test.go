package calls

import (
	"os"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

// examples is the code blocks under a heading of the manual's page.
func (b box) examples(heading string) (blocks []string) {
	page, err := os.ReadFile("../../docs/calls.md")
	b.Must(err)
	_, section, found := strings.Cut(string(page), "\n## "+heading+"\n")
	if !found {
		b.Fatalf("docs/calls.md has no heading %q", heading)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	for i, part := range strings.Split(section, "```") {
		if _, code, _ := strings.Cut(part, "\n"); i%2 == 1 {
			blocks = append(blocks, code)
		}
	}
	return blocks
}

// plugin reports what it can reach, and leaves a process behind.
const plugin = `import json, os, subprocess, sys
def can(path):
    try:
        open(path, "w").close()
        return "yes"
    except PermissionError:
        return "no"
def report(root):
    stray = subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return "%s %s %d" % (can(root + "/src/planted"), can(root + "/../outside/planted"), stray.pid)
`

func TestMdBook(t *testing.T) {
	rig.Need(t, "mdbook", "python3")
	cases(t, map[string]int{"call-hold": 2, "run": 3}, func(b box, block int) {
		blocks := b.examples("mdBook")
		b.Write("book.toml", blocks[0])
		b.Write("plugins.toml", blocks[1])
		b.Write("src/SUMMARY.md", "- [One](one.md)\n")
		b.Write("src/one.md", "STAMP")
		b.Write("stamp.py", plugin+`if len(sys.argv) == 1:
    context, book = json.load(sys.stdin)
    print(json.dumps(book).replace("STAMP", report(context["root"])))`)
		b.Write("count.py", plugin+`context = json.load(sys.stdin)
book = context["book"]
chapter = (book.get("items") or book["sections"])[0]["Chapter"]
open("out", "w").write(chapter["content"] + " " + report(context["root"]))`)
		b.Sh(blocks[block]).Want(0, "", "")
		words := strings.Fields(b.Read("book/out"))
		if len(words) != 6 || words[0]+words[1]+words[3]+words[4] != "nononono" {
			b.Fatalf("the plugins report %q", words)
		}
		b.Write("stray.pids", words[2]+" "+words[5]+"\n")
		b.wantReaped(b.pids("stray"))
	})
}

func TestShellExample(t *testing.T) {
	each(t, func(b box) {
		b.Write("example", b.examples("A shell script")[0])
		b.Sh("./example").Want(0, "served\n")
	})
}

func TestPythonExample(t *testing.T) {
	rig.Need(t, "python3")
	each(t, func(b box) {
		b.Write("example.py", b.examples("A Python driver")[0])
		b.Sh("python3 example.py").Want(0, "42\n")
	})
}
