package memory

import (
	"os"
	"testing"
)

// FuzzProcessName checks that the one part of /proc's text that a command chooses,
// its name, cannot change what is measured.
func FuzzProcessName(f *testing.F) {
	for _, seed := range []string{"sh", ") Z 9 9 9 (", "a\nb) R"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, name string) {
		if err := os.WriteFile(dir+"/stat", []byte("7 ("+name+") S 42 7 7 0 -1 64 1234\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if st := readStat(dir); !st.inState('S') || st.number(statParent) != 42 || st.number(statFaults) != 1234 || st.number(statThreads) != 0 {
			t.Errorf("the columns are %q", st)
		}
	})
}
