package spec

import (
	"strings"
	"testing"
)

func TestBuiltInProfiles(t *testing.T) {
	f := newFixture(t, "proj/.git/hooks/", "proj/.git/config", "proj/.env", "proj/.venv/bin/", "home/.gitconfig", "home/.npmrc", "home/.rustup/", "home/.pyenv/",
		"home/.cargo/bin/rustc*", "home/.cargo/credentials.toml", "home/nvm/v1/bin/node*", "home/nvm/v1/lib/", "home/nvm/v1/etc/npmrc",
		"home/bin/go*", "home/lib/", "out/other/bin/tool*", "out/other/lib/", "proj/.venv/bin/python3->@/out/other/bin/tool")
	f.setenv("PATH=@/proj/.venv/bin:@/home/bin:@/home/.cargo/bin:@/home/nvm/v1/bin", "VIRTUAL_ENV=@/proj/.venv")
	var all string
	for _, p := range Profiles(f.caller) {
		s := f.parse("-p " + p.Name)
		if p.Summary == "" || len(s.Network.Allow) > 0 || s.Network.Share || (len(f.files(s).Mounts) > 0) != (p.Name == "agent") {
			t.Errorf("%s:\n%s", p.Name, s.TOML())
		}
		all += " -p " + p.Name
	}
	s := f.parse(all)
	f.access(s, `ro:home/.rustup ro:home/.pyenv ro:home/.cargo/bin ro:home/nvm/v1/lib rw:proj/.venv/bin rw:proj/.git ro:proj/.git/hooks ro:proj/.git/config
		deny:proj/.env deny:home/.gitconfig deny:home/.npmrc deny:home/.cargo/credentials.toml deny:home/nvm/v1/etc deny:home/lib deny:out/other/lib`)
	if other := f.parse("-p go -C @/proj/.venv"); s.Index().Access(s.Cache) != Write || s.Index().Access(other.Cache) != Deny {
		t.Errorf("caches %s and %s", s.Cache, other.Cache)
	}
}

func TestGitRepository(t *testing.T) {
	main := []string{"out/.git/HEAD", "out/.git/objects/"}
	module := []string{"out/m/HEAD", "out/m/objects/", "proj/.git=gitdir: ../out/m\n"}
	for name, c := range map[string]struct {
		entries []string
		access  string
	}{
		"subdirectory":       {[]string{"proj/.git/"}, "ro:proj rw:proj/.git"},
		"dotfiles":           {[]string{".git/"}, "deny:proj deny:.git"},
		"worktree":           {append(main, "proj/.git=gitdir: @/out/.git/worktrees/w\n", "out/.git/worktrees/w/gitdir=@/proj/.git\n"), "rw:out/.git deny:out"},
		"submodule":          {append(module, "out/m/config=[core]\n\tworktree = ../../proj\n"), "rw:out/m deny:out"},
		"another's module":   {append(module, "out/m/config=[core]\n\tworktree = ../../home\n"), "deny:out/m"},
		"another's worktree": {append(main, "proj/.git=gitdir: @/out/.git/worktrees/w\n", "out/.git/worktrees/w/gitdir=@/home/.git\n"), "deny:out/.git/worktrees/w"},
		"planted file":       {append(main, "proj/.git=gitdir: @/out/.git\n"), "deny:out/.git"},
		"planted link":       {append(main, "proj/.git->../out/.git"), "deny:out/.git"},
		"planted commondir":  {append(main, "proj/.git/commondir=@/out/.git\n"), "deny:out/.git"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, append([]string{"proj/sub/"}, c.entries...)...)
			f.access(f.parse("-p git -C sub"), "rw:proj/sub "+c.access)
		})
	}
}

func TestGitIdentity(t *testing.T) {
	f := newFixture(t, "proj/.git/", "home/work=[user]\nemail = work@example.com\n[include]\npath = work")
	identity := func() string {
		s := f.parse("-p git")
		name, _ := s.Env.Lookup("GIT_AUTHOR_NAME", f.caller)
		email, _ := s.Env.Lookup("GIT_COMMITTER_EMAIL", f.caller)
		return name + "|" + email
	}
	const user = "home/.gitconfig=[User]\r\n\tName = \"A $B; \\\"C\\\"\" # comment\r\n\temail=me@example.com\n"
	for _, c := range []struct{ entry, want string }{
		{"home/.gitconfig", "|"},
		{user, `A $B; "C"|me@example.com`},
		{user + "[includeIf \"gitdir:@/out/\"]\npath = ~/work", "|me@example.com"},
		{user + "[includeIf \"gitdir:@/proj/\"]\npath = ~/work", "|work@example.com"},
		{"proj/.git/config=[user]\nemail = own@example.com", `"C"|`},
	} {
		if f.make(c.entry); !strings.HasSuffix(identity(), c.want) {
			t.Errorf("after %q: got %s, want %s", c.entry, identity(), c.want)
		}
	}
}
