package explain

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"gosandbox/internal/explain"
	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "gosandbox/test/explain/attempt") }

// pasted is the flags on the report's last line.
func pasted(r rig.Result) string {
	_, flags, _ := strings.Cut(r.Stderr, "gosandbox: to allow, add: ")
	return strings.TrimSpace(flags)
}

// events is the denials among the lines of --status-fd.
func events(b *rig.Box, lines string) (denied []explain.Event) {
	b.Helper()
	for line := range strings.Lines(lines) {
		var e explain.Event
		if b.Must(json.Unmarshal([]byte(line), &e)); e.Event == "denied" {
			denied = append(denied, e)
		}
	}
	return denied
}

// silent checks that stderr holds none of the texts.
func silent(b *rig.Box, r rig.Result, texts ...string) {
	b.Helper()
	if i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(r.Stderr, text) }); i >= 0 {
		b.Errorf("stderr holds %q:\n%s", texts[i], r.Stderr)
	}
}
