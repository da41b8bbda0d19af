package darwin

import (
	"path/filepath"
	"slices"
	"strings"
)

// Tools lists the developer directories that xcode-select has chosen. The shims
// in /usr/bin load libraries from all over an Xcode bundle.
func Tools() []string {
	return toolsBehind("/private/var/select/developer_dir", "/private/var/db/xcode_select_link", "/Applications/Xcode.app/Contents/Developer")
}

func toolsBehind(links ...string) (dirs []string) {
	for _, link := range links {
		if dir, err := filepath.EvalSymlinks(link); err == nil {
			if strings.HasSuffix(dir, ".app/Contents/Developer") {
				dir = filepath.Dir(dir)
			}
			dirs = append(dirs, dir)
		}
	}
	return slices.Compact(dirs)
}

// Terminal is the path of the terminal behind a descriptor, or "".
func Terminal(fd int) string {
	if name := pathOf(fd); strings.HasPrefix(name, terminalPrefix) {
		return name
	}
	return ""
}
