package profiles

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// credentials is where the toolchains keep theirs, in a home directory.
const credentials = `.npmrc .netrc .pypirc .condarc .git-credentials .gitconfig .config/git/credentials .config/pip/pip.conf .config/go/env
	.cargo/credentials.toml .cargo/config.toml .m2/settings.xml .gradle/gradle.properties .ssh/id_ed25519 .nvm/versions/node/v1/etc/npmrc`

// project is a fixture that has these tools on its PATH, from wherever ours finds them.
func project(t *testing.T, files map[string]string, tools ...string) *rig.Box {
	t.Helper()
	if testing.Short() {
		t.Skip("runs a toolchain")
	}
	t.Parallel()
	b := rig.New(t, os.Geteuid())
	for _, tool := range tools {
		if _, err := exec.LookPath(filepath.Join("/usr/bin", tool)); err == nil && tool != "go" {
			continue
		}
		file, err := exec.LookPath(tool)
		if err != nil {
			rig.Lacks(t, tool)
		}
		prepend(b, filepath.Dir(file))
	}
	for name, text := range files {
		b.Write(name, text)
	}
	return b
}

func prepend(b *rig.Box, dir string) {
	b.Env[0] = "PATH=" + dir + ":" + strings.TrimPrefix(b.Env[0], "PATH=")
}

// passes runs a script under a profile, and checks the end of what it prints.
func passes(b *rig.Box, flags, script, last string) {
	b.Helper()
	run := append([]string{"run"}, strings.Fields(flags)...)
	if r := b.Gosandbox(append(run, "sh", "-ec", script)...); r.Status != 0 || !strings.HasSuffix(r.Stdout, last) {
		why := b.Gosandbox(append(run, "--explain", "sh", "-ec", script)...)
		b.Errorf("status %d, want stdout to end in %q\n%s%s\nagain, with --explain:\n%s", r.Status, last, r.Stdout, r.Stderr, why.Stderr)
	}
}

func TestNoCredentialAndNoNetwork(t *testing.T) {
	rig.Each(t, func(b *rig.Box) {
		for name := range strings.FieldsSeq(credentials) {
			b.Write(b.Home+"/"+name, "# fake-secret\n")
		}
		for _, name := range []string{".cargo/bin/cargo", ".nvm/versions/node/v1/bin/node", ".nvm/versions/node/v1/lib/x", ".pyenv/shims/x", "go/pkg/mod/x"} {
			b.Write(b.Home+"/"+name, "#!/bin/sh\n")
		}
		prepend(b, b.Home+"/.nvm/versions/node/v1/bin")
		b.Env = append(b.Env, "NPM_TOKEN=fake-secret", "CARGO_REGISTRY_TOKEN=fake-secret")
		b.Write("look", "#!/bin/bash\nexec 2>/dev/null\n{ env; cd $1 && cat "+strings.Join(strings.Fields(credentials), " ")+"; } | grep -c fake-secret\n"+
			": </dev/tcp/127.0.0.1/"+b.ServeTCP()+" && echo connected\nexit 0\n")
		b.Sh(`./look ~`).Want(0, "17\nconnected\n")
		builtIn := strings.Fields(b.Sh(`gosandbox profile list | cut -d' ' -f1`).Stdout)
		for _, name := range builtIn {
			b.Sh(`gosandbox run -p `+name+` ./look ~`).Want(0, "0\n")
		}
		b.Sh(`gosandbox run -p `+strings.Join(builtIn, " -p ")+` sh -c "./look $HOME; cat $HOME/.nvm/versions/node/v1/lib/x"`).Want(0, "0\n#!/bin/sh\n")
	})
}
