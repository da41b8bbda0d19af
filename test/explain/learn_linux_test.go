package explain

import (
	"strings"
	"testing"

	"gosandbox/test/rig"
)

func TestLearntProfile(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Dir = b.Home + "/src/project"
		b.Mkdir(b.Dir)
		for _, name := range []string{b.Home + "/.toolrc", b.Home + "/.netrc", "../library/1", "../library/2", "../library/3", b.Outside + "/data"} {
			b.Write(name, "")
		}
		b.Mkdir(b.Home + "/.cache")
		b.Mkdir(b.Home + "/.toolrc.d")
		b.Write("job", "#!/bin/sh -e\ncat ~/.toolrc ~/.netrc ../library/1 ../library/2 ../library/3 $O/data\nmkdir -p ~/.cache/tool\ndate >~/.cache/tool/stamp\necho $MODE$TOKEN\n")
		b.Env = append(b.Env, "TOKEN=secret", "UNUSED="+b.Home+"/.toolrc.d")
		b.Sh(`gosandbox learn -e MODE=check --timeout 1h -o p.toml ./job`).Want(0, "check\n", "not confined", "credential store")
		want := strings.NewReplacer("$O", b.Outside, "$H", b.Home).Replace(`# Learnt from one run of: ./job
# It holds what that run used beyond the defaults. Read it before you rely on it.
ro = [
  "~/.netrc",  # cat: read; careful: this opens a credential store, $H/.netrc
  "~/.toolrc",  # cat: read
  "../library",  # cat: read
  "$O/data",  # cat: read
]
rw = [
  "~/.cache/tool",  # mkdir, job: create
]
env = [
  "MODE=check",  # as given
  "HOME", "O",  # the places that these name were used
]
timeout = "1h"  # as given
`)
		if got := b.Read("p.toml"); got != want {
			b.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
		b.Sh(`gosandbox run -p p.toml ./job`).Want(0, "check\n")
	})
}

func TestLearnNeverGrantsHomeOrRoot(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Sh(`gosandbox learn -o p.toml -- sh -c 'ls / ~ >/dev/null; touch ~/x; rm ~/x' && grep -c '^r[ow]' p.toml`).
			Want(1, "0\n", "left out: list / ", "all of your home directory")
	})
}

func TestLearnKeepsTheUsersRules(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write(b.Outside+"/file", "text\n")
		b.Sh(`gosandbox learn --ro $O -o p.toml -- gosandbox run --rw $O sh -c "echo more >>$O/file" && grep -c '/outside' p.toml`).Want(0, "3\n", "wrote")
		b.NeedNamespaces()
		b.Write("kept/file", "")
		b.Sh(`gosandbox learn --ro kept --force -o p.toml -- rm kept/file`).Want(1, "", "Read-only", "your own rule")
	})
}

func TestLearnOverwritesOnlyWhenAsked(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		b.Write("p.toml", "mine\n")
		b.Sh(`gosandbox learn -o p.toml echo ran`).Want(125, "", "--force")
		b.Sh(`gosandbox learn -o absent/p.toml echo ran`).Want(125, "", "no such file")
		b.Sh(`cat p.toml; gosandbox learn --force -o p.toml sh -c 'exit 3'; echo $?; head -1 p.toml`).
			Want(0, "mine\n3\n# Learnt from one run of: sh -c 'exit 3'\n", "status 3")
	})
}
