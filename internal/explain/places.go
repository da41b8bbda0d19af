package explain

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// Setting is what suggestions must fit: the policy, and whose machine it is.
type Setting struct {
	Policy *spec.Spec
	Home   string // the user's own, canonical; "" if unknown
	agent  string // the socket of the user's ssh-agent
}

// NewSetting describes a run of policy for a caller with these variables.
func NewSetting(policy *spec.Spec, caller spec.Variables) Setting {
	canonical := func(name string) string {
		real, err := filepath.EvalSymlinks(caller[name])
		if err != nil || !path.IsAbs(real) {
			return ""
		}
		return real
	}
	return Setting{policy, canonical("HOME"), canonical("SSH_AUTH_SOCK")}
}

// stores hold credentials, in whichever directory they are found.
const stores = `.ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .yarnrc.yml .pypirc .condarc .pgpass .my.cnf
	.git-credentials .gitconfig .password-store .vault-token .terraformrc .terraform.d .mozilla .env .envrc
	.cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties .pip/pip.conf
	.config/gh .config/gcloud .config/git/credentials .config/pip/pip.conf .config/rclone .config/containers/auth.json
	.config/google-chrome .config/chromium .cache/huggingface/token .local/share/keyrings
	id_rsa id_ecdsa id_ed25519 docker.sock podman.sock
	etc/shadow etc/gshadow etc/ssh etc/ssl/private etc/pki/tls/private etc/krb5.keytab run/secrets
	etc/pip.conf etc/npmrc etc/maven/settings.xml`

// isStore says whether a path is, or lies in, a credential store.
func (s Setting) isStore(name string) bool {
	for store := range strings.FieldsSeq(stores) {
		if strings.Contains(name+"/", "/"+store+"/") {
			return true
		}
	}
	return name == s.agent || strings.HasPrefix(path.Base(name), ".env.")
}

// storeIn is a credential store that granting dir would open, or "".
func storeIn(dir string) string {
	for store := range strings.FieldsSeq(stores) {
		for i := range len(store) {
			// dir may be the store's own beginning, as ~/.cargo is.
			if (i == 0 || store[i-1] == '/') && strings.HasSuffix(dir+"/", "/"+store[:i]) && exists(dir+"/"+store[i:]) {
				return dir + "/" + store[i:]
			}
		}
	}
	return ""
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// offLimits says why a directory is never suggested, or returns "".
func (s Setting) offLimits(dir string) string {
	switch {
	case dir == "/":
		return "the root directory"
	case dir == s.Home:
		return "your home directory"
	case dir == "/root", dir == "/home", path.Dir(dir) == "/home", spec.Within(s.Home, dir) && !isTemporary(dir):
		return "a place for home directories"
	}
	return ""
}

func isTemporary(dir string) bool { return dir == "/tmp" || dir == "/var/tmp" || dir == "/dev/shm" }

// Shared says whether a directory holds the files of many unrelated programs.
func (s Setting) Shared(dir string) bool {
	const system, inHome = "/var/lib /var/log /var/cache /run/user /dev/pts", ".cache .config .local .local/share .local/state"
	return path.Dir(dir) == "/" || path.Dir(dir) == "/run/user" || isTemporary(dir) || s.offLimits(dir) != "" ||
		slices.Contains(strings.Fields(system), dir) ||
		slices.Contains(strings.Fields(inHome), strings.TrimPrefix(dir, cmp.Or(s.Home, "~")+"/"))
}

// MayWiden says whether a directory may stand in for some of what is in it.
func (s Setting) MayWiden(dir string) bool {
	return !s.Shared(dir) && !s.isStore(dir) && (dir == s.Policy.Dir || !spec.Within(s.Policy.Dir, dir)) && storeIn(dir) == ""
}
