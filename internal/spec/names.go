package spec

import (
	"slices"
	"strconv"
	"strings"
)

// Each list is in the order of its type's values, or of its bits.
var (
	accessNames   = []string{"deny", "list", "ro", "device", "rw", "tmpfs"}
	memoryByNames = []string{"auto", "cgroup", "watch", "rlimit"}
	permitNames   = []string{"sysv-ipc", "perf"}
	waivableNames = []string{"metadata", "network", "sockets", "processes", "teardown", "carve-outs", "limits"}
)

// String is the name of the flag that gives this access, where there is one.
func (a Access) String() string { return accessNames[a] }

// String is the value of --memory-by.
func (m MemoryBy) String() string { return memoryByNames[m] }

// String names the families in the set, with commas between them.
func (p Permit) String() string { return strings.Join(bitNames(uint8(p), permitNames), ", ") }

// String names the guarantees in the set, with commas between them.
func (g Guarantee) String() string { return strings.Join(bitNames(uint8(g), guaranteeNames()), ", ") }

func guaranteeNames() []string { return append([]string{"files"}, waivableNames...) }

// Guarantees lists every guarantee, in the order in which they are shown.
func Guarantees() []Guarantee {
	all := make([]Guarantee, len(guaranteeNames()))
	for i := range all {
		all[i] = 1 << i
	}
	return all
}

func bitNames(set uint8, names []string) (in []string) {
	for i, name := range names {
		if set&(1<<i) != 0 {
			in = append(in, name)
		}
	}
	return in
}

// choose returns the position of word among names.
func choose(word string, names []string) (int, error) {
	if i := slices.Index(names, word); i >= 0 {
		return i, nil
	}
	remedy := "use one of: " + strings.Join(names, ", ")
	if near := Nearest(word, names); near != "" {
		remedy = "did you mean " + near + "? Otherwise " + remedy
	}
	return 0, &Problem{Cause: "unknown value " + Quote(word), Remedy: remedy}
}

// Nearest returns the name that word is most likely a misspelling of, or ""
// if none is close.
func Nearest(word string, names []string) string {
	const longestWord = 64
	if len(word) > longestWord {
		return ""
	}
	word = strings.ToLower(word)
	nearest, least := "", max(2, len(word)/3)+1
	for _, name := range names {
		d := editDistance(word, name)
		if len(word) > 2 && strings.HasPrefix(name, word) {
			d = min(d, 2)
		}
		if d < least && d < len(name) {
			nearest, least = name, d
		}
	}
	return nearest
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// Quote returns s as one shell word that is safe to print: nothing in it can
// control a terminal, and pasting it gives back the same bytes.
func Quote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
	if s != "" && s[0] != '=' && strings.Trim(s, plain) == "" {
		return s
	}
	if !strings.ContainsFunc(s, unprintable) {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	word := []byte("$'")
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '!' {
			word = append(word, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		} else {
			word = append(word, c)
		}
	}
	return string(word) + "'"
}

// unprintable also holds for the rune that stands for invalid UTF-8.
func unprintable(r rune) bool { return r == '\uFFFD' || !strconv.IsPrint(r) }
