package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// IsManager says whether dir is the root of a version manager, such as pyenv or
// rustup, whose programs need all of it.
func IsManager(dir string) bool {
	has := func(name string) bool { return unix.Access(join(dir, name), unix.F_OK) == nil }
	return has("shims") && (has("versions") || has("installs")) || has("toolchains") && has("settings.toml")
}

func isShims(dir string) bool { return path.Base(dir) == "shims" && IsManager(parent(dir)) }

// checkShims refuses a command that is only a version manager's stand-in for a
// program that is out of reach. Its own error would name neither cause nor remedy.
func (b *builder) checkShims() error {
	for _, file := range b.starters {
		var root, flags string
		switch dir := b.paths.canonical(parent(file)); {
		case isShims(dir):
			if root = parent(dir); b.grantsAny(root, dir) {
				continue
			}
			if flags = "--ro " + Quote(root); strings.Contains(path.Base(root), "pyenv") {
				flags = "-p python, or " + flags
			}
		case path.Base(file) != "rustup" && path.Base(b.paths.canonical(file)) == "rustup":
			root = b.paths.canonical(b.caller.baseDir("RUSTUP_HOME", ".rustup"))
			if seen := b.rustupHome(); root == "" || seen != "" && b.grantsAny(seen, "") {
				continue
			}
			flags = "-p rust, or --ro " + Quote(root) + " -e " + Quote("RUSTUP_HOME="+root)
		default:
			continue
		}
		return &Problem{
			Cause:  Quote(file) + " is a version manager's shim, and what it runs, in " + Quote(root) + ", is out of the command's reach",
			Remedy: "add " + flags,
			Status: StatusNotExecutable,
		}
	}
	return nil
}

// rustupHome is where rustup will look inside, or "" if that is empty.
func (b *builder) rustupHome() string {
	if dir, ok := b.Env.Lookup("RUSTUP_HOME", b.caller); ok {
		return b.paths.canonical(dir)
	}
	env := b.Env
	if b.Home != "" || !b.Exec && !b.NoPrivateDirs { // either replaces an inherited HOME
		env.Inherit = false
	}
	home, _ := env.Lookup("HOME", b.caller)
	if home = cmp.Or(home, b.Home); home == "" {
		return ""
	}
	return b.paths.canonical(join(home, ".rustup"))
}

// grantsAny says whether some of dir is granted, leaving aside what is in except.
func (b *builder) grantsAny(dir, except string) bool {
	return slices.ContainsFunc(b.Grants, func(g Grant) bool {
		return g.Access != Deny && (Within(dir, g.Path) || Within(g.Path, dir) && (except == "" || !Within(g.Path, except)))
	})
}
