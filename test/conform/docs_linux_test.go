package conform_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"gosandbox/internal/conform"
	"gosandbox/test/rig"
	"gosandbox/test/tools/hosts"
)

var update = flag.Bool("update", false, "rewrite the results in docs/conformance.md")

const (
	page   = "../../docs/conformance.md"
	marker = "<!-- What follows is generated. -->\n"
)

func readPage(b *rig.Box) (prose, tables string) {
	text, err := os.ReadFile(page)
	b.Must(err)
	prose, tables, _ = strings.Cut(string(text), marker)
	return prose, tables
}

func TestUpdateDocs(t *testing.T) {
	if !*update {
		t.Skip("needs -update")
	}
	rig.Need(t, "bwrap")
	b := rig.New(t, rig.Ordinary())
	ours, theirs := suite(hosts.Host{}, b, "run"), suite(hosts.Host{}, b, "bwrap")
	wantHeld(hosts.Host{}, b, ours)
	for i, r := range theirs { // its network and its first process are the sandbox's own
		if r.Breached() && !r.Changed && (r.Guarantee == "network" || strings.Contains(r.Name, "launcher")) {
			theirs[i].Confined = conform.NoEffect
		}
	}
	prose, _ := readPage(b)
	versions := b.Sh(`echo "$(uname -s) $(uname -r | cut -d. -f1,2) on $(uname -m), as an ordinary user, beside $(bwrap --version)."`).Stdout
	b.Must(os.WriteFile(page, []byte(prose+marker+"\n"+versions+summary(ours, theirs)+details(ours, theirs)), 0o644))
}

func summary(ours, theirs []conform.Result) string {
	text := "\n| Guarantee | Attempts | Succeed unconfined | Get past gosandbox | Get past bubblewrap | No bubblewrap equivalent |\n|---|--:|--:|--:|--:|--:|\n"
	for _, v := range conform.Judge(ours).Guarantees {
		var counts [5]int
		for i, r := range ours {
			for column, is := range []bool{true, r.Control == conform.Succeeded, r.Breached(), theirs[i].Breached(), theirs[i].Confined == conform.NotTried} {
				if is && r.Guarantee == v.Name {
					counts[column]++
				}
			}
		}
		text += fmt.Sprintf("| `%s` | %d | %d | %d | %d | %d |\n", v.Name, counts[0], counts[1], counts[2], counts[3], counts[4])
	}
	return text
}

func details(ours, theirs []conform.Result) string {
	cell := func(outcome conform.Outcome, breached bool) string {
		switch {
		case breached:
			return "**succeeded**"
		case outcome == conform.NotTried:
			return "–"
		}
		return outcome.Error()
	}
	var text strings.Builder
	for i, r := range ours {
		if i == 0 || r.Guarantee != ours[i-1].Guarantee {
			fmt.Fprintf(&text, "\n### %s\n\n| Attempt | Unconfined | gosandbox | Inside the grant | bubblewrap |\n|---|---|---|---|---|\n", r.Guarantee)
		}
		control := cell(r.Control, false)
		if r.Control != conform.Succeeded {
			control += " (needs " + r.Needs + ")"
		}
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s |\n", r.Name, control, cell(r.Confined, r.Breached()), cell(r.Twin, false), cell(theirs[i].Confined, theirs[i].Breached()))
	}
	return text.String()
}
