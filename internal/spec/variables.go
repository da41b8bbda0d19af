package spec

import (
	"os"
	"path"
	"strings"
)

const (
	cacheVar     = "GOSANDBOX_CACHE"
	gitVars      = "GOSANDBOX_GIT_"
	prefixVars   = "GOSANDBOX_PREFIX_"
	cacheOwnName = "_cache"
)

// variable returns a variable's value, and whether gosandbox defines it. Ours
// are worked out when first named, and the caller cannot set them.
func (b *builder) variable(name string, src *source) (value string, ours bool) {
	if b.variables == nil {
		b.variables, b.derived = ParseVariables(b.caller.Env), map[Setting]string{}
	}
	var derive func() string
	switch {
	case name == "GOSANDBOX_PROFILE_DIR":
		return src.dir, true
	case name == cacheVar:
		derive = b.cache
	case strings.HasPrefix(name, gitVars):
		derive = func() string { return b.git(name[len(gitVars):]) }
	case strings.HasPrefix(name, prefixVars):
		derive = func() string { return b.prefix(name[len(prefixVars):]) }
	default:
		return b.variables[name], false
	}
	key := Setting{name, b.Dir} // the directory changes once, at chdir
	value, known := b.derived[key]
	if !known && b.Dir != "" {
		value = derive()
		b.derived[key] = value
	}
	return value, true
}

// cache mirrors the project's path, so that no two projects can share one.
func (b *builder) cache() string {
	if b.call != nil && b.call.Cache != "" {
		return b.call.Cache
	}
	base := b.caller.baseDir("XDG_CACHE_HOME", ".cache")
	if base == "" {
		return ""
	}
	project := strings.ReplaceAll(b.Dir, "/_", "/__") // keeps cacheOwnName ours
	found, err := b.paths.resolve(join(join(base, "gosandbox"+project), cacheOwnName))
	if err != nil && !os.IsNotExist(err) {
		return ""
	}
	b.Cache = found.path

	return b.Cache
}

// prefix is where the program that the caller's PATH finds is installed: the
// directory that holds its bin and a lib. The link on PATH may have been
// planted, so the target must be that program, in a place of its own.
func (b *builder) prefix(program string) string {
	file, err := b.lookPath(program, b.caller.Getenv("PATH"))
	if err != nil {
		return ""
	}
	file = b.paths.canonical(join(b.Dir, file))
	dir := parent(parent(file))
	if !isProgram(file, program) || b.paths.canonical(join(dir, "lib")) == "" || b.tooWide(dir) != "" || path.Base(dir) == ".local" {
		return ""
	}
	return dir
}
