//go:build toolchains

package profiles

import (
	"path/filepath"
	"testing"
	"time"

	"gosandbox/test/rig"
)

func init() { rig.Patience = 15 * time.Minute }

func TestGoBuildsAndTestsThisRepository(t *testing.T) {
	b := goProject(t, nil)
	root, err := filepath.Abs("../..")
	b.Must(err)
	passes(b, "-p go --ro "+root+" -C "+root,
		`go build -buildvcs=false -o $TMPDIR/gosandbox ./cmd/gosandbox; go test ./internal/spec ./internal/env; $TMPDIR/gosandbox run echo built`, "built\n")
}

func TestPyenv(t *testing.T) {
	b := project(t, pythonProject)
	root := installed(t, "PYENV_ROOT", ".pyenv")
	versions, _ := filepath.Glob(root + "/versions/3.*")
	if len(versions) == 0 {
		rig.Lacks(t, "a Python installed by pyenv")
	}
	prepend(b, root+"/shims")
	b.Env = append(b.Env, "PYENV_ROOT="+root, "PYENV_VERSION="+filepath.Base(versions[0]))
	passes(b, "-p python", pythonScript, versions[0]+"\n")
}

// With no plugin to hand, Maven can only read its settings and the project.
func TestMaven(t *testing.T) {
	pom := "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>app</artifactId><version>1</version></project>\n"
	passes(project(t, map[string]string{"pom.xml": pom}, "mvn"), "-p java", "mvn -o -B validate | grep -o 'BUILD SUCCESS'", "BUILD SUCCESS\n")
}
