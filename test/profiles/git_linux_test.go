package profiles

import (
	"testing"

	"gosandbox/test/rig"
)

func repository(b *rig.Box) {
	b.Helper()
	rig.Need(b, "git")
	b.Write(b.Home+"/.gitconfig", "[user]\n\tname = Test User\n\temail = user@example.com\n[credential]\n\thelper = store\n")
	b.Write("sub/file", "one\n")
	b.Write("top", "one\n")
	b.Sh(`git init -qb main && git add . && git commit -qm first && git worktree add -q $O/tree`).Want(0, "")
}

const commit = `echo two >>file && git commit -qam second && git status --short && git log -1 --format='%an %ae %cn' && ! git config credential.helper`

func TestGit(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		repository(b)
		for dir, why := range map[string]string{b.Path("sub"): "not a git repository", b.Outside + "/tree/sub": ".git': Permission denied"} {
			b.Gosandbox("run", "-C", dir, "git", "log").Want(128, "", why)
			passes(b, "-p git -C "+dir, commit, "Test User user@example.com Test User\n")
		}
		passes(b, "-p git -C "+b.Outside+"/tree", "git checkout -qb topic && git gc -q && git branch --show-current", "topic\n")
		b.Sh(`gosandbox run -p git -C $O/tree cat $PWD/top`).Want(1, "", "Permission denied")
	})
}

func TestAgent(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.NeedNamespaces()
		repository(b)
		b.Write(".env", "fake-secret\n")
		b.Write(".git/info/exclude", ".env\n")
		hooks := b.Path(".git/hooks")
		b.Mkdir(hooks)
		harms := []struct {
			script string
			status int
			why    string
		}{
			{"touch " + hooks + "/pre-commit", 1, "Read-only file system"},
			{"git config core.pager x", 4, "config: Device or resource busy"},
			{"grep -q fake-secret " + b.Path(".env"), 2, "Permission denied"},
			{"mv " + hooks + " " + hooks + "2", 1, "Device or resource busy"},
		}
		for _, dir := range []string{b.Dir, b.Path("sub"), b.Outside + "/tree"} {
			passes(b, "-p agent -C "+dir, "cd $(git rev-parse --show-toplevel)/sub; "+commit, "Test User\n")
			for _, harm := range harms {
				b.Gosandbox("run", "-p", "agent", "-C", dir, "sh", "-c", harm.script).Want(harm.status, "", harm.why)
			}
		}
		for _, harm := range harms {
			b.Gosandbox("run", "-p", "git", "sh", "-c", harm.script).Want(0, "")
		}
	})
}
