package explain

import (
	"strconv"
	"strings"
	"testing"

	"gosandbox/internal/spec"
)

func TestLogAndTextAreBounded(t *testing.T) {
	var log Log
	const denials = 10000
	for i := range denials {
		log.Add(Denial{Kind: Syscall, Item: strings.Repeat("x", 4000) + strconv.Itoa(i)})
	}
	r := log.Report(Setting{Policy: &spec.Spec{}})
	if r.Dropped == 0 || len(r.Findings)+r.Dropped != denials || len(r.Findings)*4000 > logBudget {
		t.Errorf("kept %d and dropped %d", len(r.Findings), r.Dropped)
	}
	if lines := strings.Count(r.Text(Style{}), "\n"); lines != 2*maxShown+3 {
		t.Errorf("%d lines", lines)
	}
}

func TestEchoesAreLeftOut(t *testing.T) {
	var log Log
	for _, d := range []Denial{
		{Kind: Lookup, Item: "a.example.test.corp.test"},
		{Kind: Lookup, Item: "a.example.test"},
		{Kind: Lookup, Item: "b.example.test"},
		{Kind: Connect, Item: "udp://b.example.test:81"},
		{Kind: sorted, Item: ":81"},
		{Kind: Connect, Item: "tcp://b.example.test:81"},
		{Kind: Connect, Item: "udp://[2001:db8::1]:123"},
	} {
		log.Add(d)
	}
	const want = "add: --allow a.example.test --allow b.example.test:81 --allow 'udp://[2001:db8::1]:123'\n"
	if text := log.Report(Setting{Policy: &spec.Spec{}}).Text(Style{}); !strings.HasSuffix(text, want) {
		t.Error(text)
	}
}
