package spec

import (
	"os"
	"path"
	"strings"
	"syscall"
)

const maxIncludes = 10 // files read for one of git's settings

// repository is the git work tree around the working directory.
type repository struct{ root, dir, commonDir string }

// git is the value of $GOSANDBOX_GIT_<what>. It never runs git, which obeys
// files that an earlier run could write.
func (b *builder) git(what string) string {
	repo := b.repository()
	switch what {
	case "ROOT":
		return repo.root
	case "DIR":
		return repo.dir
	case "COMMON_DIR":
		return repo.commonDir
	case "FILE":
		if dotGit := join(repo.root, ".git"); repo.root != "" && repo.dir != dotGit {
			return dotGit
		}
	case "NAME", "EMAIL":
		return b.gitIdentity(repo, "user."+strings.ToLower(what))
	}
	return ""
}

// repository stops below the home directory, whose dotfiles are no project.
func (b *builder) repository() repository {
	for root := b.Dir; b.tooWide(root) == ""; root = parent(root) {
		dotGit := join(root, ".git")
		info, err := os.Lstat(dotGit)
		switch {
		case err != nil:
			continue
		case info.IsDir():
			return repository{root, dotGit, dotGit}
		case info.Mode().IsRegular():
			return b.linkedRepository(root, dotGit)
		}
		break
	}
	return repository{}
}

// linkedRepository follows the .git file of a worktree or a submodule. An
// earlier run may have written that file, so the directory that it names must
// lie outside the work tree and point back at it.
func (b *builder) linkedRepository(root, dotGit string) repository {
	pointee := func(from, pointer string) string {
		if pointer = strings.TrimRight(pointer, "\r\n"); pointer == "" {
			return ""
		}
		return b.paths.canonical(join(from, pointer))
	}
	dir := pointee(root, strings.TrimPrefix(readRegular(dotGit), "gitdir: "))
	if dir == "" || Within(dir, root) || Within(root, dir) {
		return repository{root: root}
	}
	common := parent(parent(dir))
	if path.Base(parent(dir)) == "worktrees" && pointee(dir, readRegular(join(dir, "gitdir"))) == dotGit && b.isGitDir(common) {
		return repository{root, dir, common}
	}
	if pointee(dir, gitSetting(join(dir, "config"), "core.worktree")) == root && b.isGitDir(dir) {
		return repository{root, dir, dir}
	}
	return repository{root: root}
}

func (b *builder) isGitDir(dir string) bool {
	return b.paths.canonical(join(dir, "HEAD")) != "" && b.paths.canonical(join(dir, "objects")) != "" && b.tooWide(dir) == ""
}

// gitIdentity reads one key of the user's own configuration. It is "" if the
// repository sets the key, because git finds that by itself.
func (b *builder) gitIdentity(repo repository, key string) (value string) {
	if repo.commonDir != "" && gitSetting(join(repo.commonDir, "config"), key) != "" {
		return ""
	}
	home, budget := b.caller.Getenv("HOME"), maxIncludes
	var read func(file string)
	read = func(file string) {
		if budget--; budget < 0 || !path.IsAbs(file) {
			return
		}
		locate := func(name string) string {
			if rest, ok := strings.CutPrefix(name, "~/"); ok {
				return join(home, rest)
			}
			return join(parent(file), name)
		}
		for _, s := range parseGitConfig(readRegular(file)) {
			condition, conditional := strings.CutPrefix(strings.TrimSuffix(s.Name, ".path"), "includeif.gitdir:")
			switch {
			case s.Name == key:
				value = s.Value
			case s.Name == "include.path":
				read(locate(s.Value))
			case conditional:
				if dir := b.paths.canonical(locate(strings.TrimSuffix(condition, "**"))); dir != "" && Within(repo.dir, dir) {
					read(locate(s.Value))
				}
			}
		}
	}
	if file, ok := b.caller.lookup("GIT_CONFIG_GLOBAL"); ok {
		read(file)
		return value
	}
	if config := b.caller.baseDir("XDG_CONFIG_HOME", ".config"); config != "" {
		read(join(config, "git/config"))
	}
	if home != "" {
		read(join(home, ".gitconfig"))
	}
	return value
}

func gitSetting(file, key string) (value string) {
	for _, s := range parseGitConfig(readRegular(file)) {
		if s.Name == key {
			value = s.Value
		}
	}
	return value
}

// parseGitConfig names each value section[.subsection].key, as git does.
func parseGitConfig(text string) (settings []Setting) {
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, line, _ = strings.Cut(header, "]")
			name, sub, hasSub := strings.Cut(header, " ")
			if section = strings.ToLower(name) + "."; hasSub && len(sub) < maxPath {
				section += gitValue(sub) + "."
			}
		}
		if key, value, ok := strings.Cut(line, "="); ok && len(section) < maxPath {
			settings = append(settings, Setting{section + strings.ToLower(strings.TrimSpace(key)), gitValue(value)})
		}
	}
	return settings
}

// gitValue drops quotes, escapes and a trailing comment.
func gitValue(text string) string {
	text, _, _ = strings.Cut(text, "\x00") // which no variable can hold
	var value []byte
	quoted := false
	for i := 0; i < len(text) && (quoted || text[i] != '#' && text[i] != ';'); i++ {
		switch {
		case text[i] == '"':
			quoted = !quoted
		case text[i] == '\\' && i+1 < len(text):
			i++
			fallthrough
		default:
			value = append(value, text[i])
		}
	}
	return strings.TrimSpace(string(value))
}

// readRegular is "" for anything but a small regular file: a planted FIFO must
// not hang the launch.
func readRegular(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	text, err := readAndClose(f)
	if err != nil {
		return ""
	}
	return text
}
