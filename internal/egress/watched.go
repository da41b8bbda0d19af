package egress

import (
	"iter"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// watched is a system file, parsed on first use and again when it has changed.
type watched[T any] struct {
	path  string
	parse func(text string) T

	mu      sync.Mutex
	loaded  bool
	version fileVersion
	value   T
}

type fileVersion struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

// current takes a file that cannot be read as empty, as the C library does,
// and tries it again the next time.
func (w *watched[T]) current() T {
	var version fileVersion
	var st unix.Stat_t
	if unix.Stat(w.path, &st) == nil {
		version = fileVersion{st.Ino, st.Size, st.Ctim}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.loaded || version != w.version {
		text, err := os.ReadFile(w.path)
		w.value, w.version, w.loaded = w.parse(string(text)), version, err == nil || os.IsNotExist(err)
	}
	return w.value
}

// records yields the first word and the other words of each line that has both.
func records(text string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for line := range strings.Lines(text) {
			line, _, _ = strings.Cut(line, "#")
			if words := strings.Fields(line); len(words) > 1 && !yield(words[0], words[1:]) {
				return
			}
		}
	}
}
