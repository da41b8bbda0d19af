package explain

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/socket"
	"gosandbox/internal/spec"
)

// optional is the sockets that C libraries try, and do without.
const optional = "/run/nscd /var/run/nscd /run/systemd/userdb /run/systemd/resolve /run/systemd/journal /dev/log /var/lib/sss/pipes"

func (w *Watcher) keep(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.own) == maxOwn {
		clear(w.own)
	}
	w.own[name] = true
}

func (w *Watcher) owns(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.own[name]
}

// predictUnix judges a UNIX address as Landlock does: the run's own sockets and
// those that --unix names are allowed, and one that nobody is behind is no denial.
func (s sight) predictUnix(written string) {
	name, dial := written, written
	if written[0] != '@' {
		f, err := s.find(unix.AT_FDCWD, written, true)
		if err != nil {
			return
		}
		defer f.Close()
		if name, dial = f.Place.Path, f.Link(); !f.permits(unix.W_OK) {
			return
		}
		if s.Used != nil {
			s.Used(name)
		}
	}
	if !s.policy.Network.GrantsSocket(name) && s.policy.Waived&spec.GuaranteeSockets == 0 && !s.owns(name) && socket.Answers(dial) {
		s.reach(name, s.beyond)
	}
}

func (s sight) reach(name string, tell func(Denial)) {
	if !slices.ContainsFunc(strings.Fields(optional), func(dir string) bool { return spec.Within(name, dir) }) {
		tell(Denial{Kind: Socket, Item: name})
	}
}
