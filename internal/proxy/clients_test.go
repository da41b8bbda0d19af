package proxy

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

// commit is what the origin serves: a list of references, so that git can ask too.
const commit = "0123456789012345678901234567890123456789"

func TestRealClients(t *testing.T) {
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/HEAD") {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, commit+"\trefs/heads/main\n")
	})
	plain, secure := httptest.NewServer(serve), httptest.NewTLSServer(serve)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	dir := t.TempDir()
	ca := dir + "/ca.pem"
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	// Addresses, so that a client which ignored the proxy would stay on this
	// machine; it would then get through the proxy that allows nothing.
	open, _ := start(t, plain.Listener.Addr().String(), secure.Listener.Addr().String())
	shut, _ := start(t)
	for tool, script := range map[string]string{
		"curl":    `curl -fsS "$0"`,
		"git":     `git ls-remote "$0"`,
		"python3": `python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())' "$0"`,
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			run := func(s *Server, url string) (string, error) {
				cmd := exec.Command("/bin/sh", "-c", script, url)
				cmd.Dir, cmd.Env = dir, append(s.Environment(), "PATH="+rig.SystemPath, "HOME="+dir, "GIT_CONFIG_NOSYSTEM=1",
					"CURL_CA_BUNDLE="+ca, "SSL_CERT_FILE="+ca, "GIT_SSL_CAINFO="+ca)
				out, err := cmd.CombinedOutput()
				return string(out), err
			}
			rig.Need(t, tool)
			for _, url := range []string{plain.URL, secure.URL} {
				if out, err := run(open, url); err != nil || !strings.Contains(out, commit) {
					t.Errorf("%s, allowed: %v: %s", url, err, out)
				}
				if out, err := run(shut, url); err == nil || !strings.Contains(out, "403") {
					t.Errorf("%s, denied: %v: %s", url, err, out)
				}
			}
		})
	}
}

func TestLinuxBinaryLinksNoHTTP(t *testing.T) {
	for system, want := range map[string]bool{"linux": false, "darwin": true} {
		list := exec.Command("go", "list", "-e", "-deps", "gosandbox/cmd/gosandbox")
		list.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
		deps := string(must(list.Output()))
		for _, name := range []string{"net/http", "crypto/tls", "gosandbox/internal/proxy"} {
			if strings.Contains(deps, "\n"+name+"\n") != want {
				t.Errorf("%s links %s: want %v", system, name, want)
			}
		}
	}
}
