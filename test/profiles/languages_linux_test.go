package profiles

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

func TestCC(t *testing.T) {
	b := project(t, map[string]string{
		"Makefile": "check: sum\n\t./sum\nsum: main.o libsum.a\n\t$(CC) -o $@ $^\nlibsum.a: sum.o\n\tar rcs $@ $^\n",
		"sum.c":    "int sum(int a, int b) { return a + b; }\n",
		"main.c":   "#include <stdio.h>\nint sum(int, int);\nint main(void) { printf(\"%d\\n\", sum(2, THREE)); }\n",
	}, "cc", "make")
	b.Env = append(b.Env, "CFLAGS=-DTHREE=3")
	passes(b, "-p cc", "make -j2 -O check", "5\n")
}

func TestNode(t *testing.T) {
	b := project(t, map[string]string{
		"package.json":     `{"name": "app", "version": "1.0.0", "scripts": {"test": "node test.js"}, "dependencies": {"sum": "file:sum"}}`,
		"sum/package.json": `{"name": "sum", "version": "1.0.0"}`,
		"sum/index.js":     "module.exports = (a, b) => a + b\n",
		"test.js":          "console.log(require('sum')(2, 3))\n",
	}, "node", "npm")
	passes(b, "-p node", "npm install --offline --no-audit --no-fund --install-links; npm test", "5\n")
}

var pythonProject = map[string]string{
	"app.py": "def add(a, b):\n    return a + b\n",
	"test_app.py": `import multiprocessing, sqlite3, ssl, unittest, app
class Add(unittest.TestCase):
    def test_pool(self):
        with multiprocessing.Pool(2) as pool:
            self.assertEqual(pool.starmap(app.add, [(2, 3)]), [5])
`,
}

const (
	pythonPrefix = `python3 -c 'import sys; print(sys.prefix)'`
	pythonScript = `python3 -m venv --without-pip .venv; .venv/bin/python -m unittest -q test_app; ` + pythonPrefix
)

func TestPython(t *testing.T) {
	b := project(t, pythonProject, "python3")
	unconfined := b.Sh(pythonPrefix)
	if unconfined.Status != 0 || unconfined.Stdout == "" {
		t.Fatalf("the control failed: %+v", unconfined)
	}
	passes(b, "-p python", pythonScript, unconfined.Stdout)
}

// installed is where this machine keeps a version manager. It holds no credential.
func installed(t *testing.T, variable, inHome string) string {
	t.Helper()
	dir := cmp.Or(os.Getenv(variable), filepath.Join(os.Getenv("HOME"), inHome))
	if _, err := os.Stat(dir); err != nil {
		rig.Lacks(t, inHome)
	}
	return dir
}

// A version manager's layout, around the system's Python.
func TestPythonBehindAShim(t *testing.T) {
	b := project(t, pythonProject, "python3")
	root := b.Home + "/.pyenv"
	b.Write(root+"/version", "3\n")
	b.Write(root+"/shims/python3", "#!/bin/sh\nexec \"$PYENV_ROOT/versions/$(cat $PYENV_ROOT/version)/bin/python3\" \"$@\"\n")
	b.Sh(`python3 -m venv --without-pip --copies ~/.pyenv/versions/3`).Want(0, "")
	prepend(b, root+"/shims")
	b.Sh(`gosandbox run python3 -V`).Want(126, "", "-p python")
	passes(b, "-p python", pythonScript, root+"/versions/3\n")
}

func TestRust(t *testing.T) {
	b := project(t, map[string]string{
		"Cargo.toml":  "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n",
		"src/main.rs": "fn sum() -> u8 { 2 + 3 }\nfn main() { println!(\"{}\", sum()) }\n#[test]\nfn adds() { assert_eq!(sum(), 5) }\n",
	}, "cc")
	rustup, err := exec.LookPath("rustup")
	if err != nil {
		rig.Lacks(t, "rustup")
	}
	b.Env = append(b.Env, "RUSTUP_HOME="+installed(t, "RUSTUP_HOME", ".rustup"), "RUSTUP="+rustup)
	b.Sh(`mkdir -p ~/.cargo/bin && cd ~/.cargo/bin && cp "$RUSTUP" rustup && ln -s rustup cargo && ln -s rustup rustc`).Want(0, "")
	prepend(b, b.Home+"/.cargo/bin")
	b.Sh(`gosandbox run cargo -V`).Want(126, "", "-p rust")
	passes(b, "-p rust", "cargo test --offline; cargo run --offline", "5\n")
}

func TestJava(t *testing.T) {
	b := project(t, map[string]string{"Main.java": `import java.nio.file.*;
public class Main {
    public static void main(String[] args) throws Exception {
        Path file = Files.write(Files.createTempFile("sum", null), new byte[5]);
        System.out.println(Files.size(file));
    }
}
`}, "java", "javac", "jar")
	passes(b, "-p java", "javac Main.java; jar cfe app.jar Main Main.class; java -jar app.jar", "5\n")
}

func TestMdbook(t *testing.T) {
	b := project(t, map[string]string{
		"book.toml":      "[book]\ntitle = \"Sums\"\n[preprocessor.sum]\ncommand = \"mdbook-sum\"\n",
		"src/SUMMARY.md": "- [One](one.md)\n",
		"src/one.md":     "It is TWO-AND-THREE.\n",
	}, "mdbook", "python3")
	b.Write(b.Home+"/.cargo/bin/mdbook-sum", `#!/usr/bin/python3
import json, sys
if len(sys.argv) == 1:
    print(json.dumps(json.load(sys.stdin)[1]).replace("TWO-AND-THREE", "5"))
`)
	prepend(b, b.Home+"/.cargo/bin")
	passes(b, "-p mdbook", "mdbook build; grep -o 'It is 5' book/one.html", "It is 5\n")
}

// goProject has our toolchain and our downloaded modules.
func goProject(t *testing.T, files map[string]string) *rig.Box {
	t.Helper()
	b := project(t, files, "go")
	out, err := exec.Command("go", "env", "GOMODCACHE", "GOROOT").Output()
	b.Must(err)
	modules, root, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	prepend(b, root+"/bin")
	b.Env = append(b.Env, "GOMODCACHE="+modules, "CGO_ENABLED=0")
	return b
}

// A package that imports nothing needs no standard library in the cache.
func TestGoKeepsItsCache(t *testing.T) {
	b := goProject(t, map[string]string{"go.mod": "module app\ngo 1.21\n", "app.go": "package app\n\nfunc Sum() int { return 2 + 3 }\n"})
	passes(b, "-p go", "go build -v . 2>&1", "app\n")
	passes(b, "-p go", `echo "again:$(go build -v . 2>&1)"`, "again:\n")
}
