package bwrap

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gosandbox/internal/spec"
)

// Flag is one of bubblewrap's flags, and its fate.
type Flag struct {
	Name, Values string
	// Effect says what becomes of it, or why it is refused.
	Effect string
	apply  action // nil if it is refused
}

type action = func(t *translator, values []string) error

// Refused reports whether the flag can never be honoured.
func (f Flag) Refused() bool { return f.apply == nil }

// Flags lists every flag of bubblewrap's.
func Flags() []Flag {
	const (
		noOverlay   = "there are no overlays"
		noFile      = "no file is made; write one and bind it"
		noNamespace = "no namespace is entered or handed out"
		noLabel     = "there are no SELinux labels"
		byName      = "bind the path by its name"
		optional    = "the same, skipped if SRC is missing"
		holds       = "nothing to do: it always holds"
	)
	return []Flag{
		{"--bind", "SRC DEST", "read and write, where SRC and DEST are the same file; /dev/null or an empty directory over DEST denies it", (*translator).bindWritable},
		{"--ro-bind", "SRC DEST", "the same, read-only", (*translator).bindReadOnly},
		{"--dev-bind", "SRC DEST", "the same, writable, with devices", (*translator).bindDevices},
		{"--bind-try", "SRC DEST", optional, try((*translator).bindWritable)},
		{"--ro-bind-try", "SRC DEST", optional, try((*translator).bindReadOnly)},
		{"--dev-bind-try", "SRC DEST", optional, try((*translator).bindDevices)},
		{"--remount-ro", "DEST", "makes an earlier bind read-only, and denies an earlier tmpfs", (*translator).remount},
		{"--proc", "DEST", "the host's /proc, read-only; DEST must be /proc", (*translator).proc},
		{"--dev", "DEST", "the harmless devices, new terminals and private shared memory; DEST must be /dev", (*translator).dev},
		{"--tmpfs", "DEST", "an empty private directory, where the host has a directory or inside another", (*translator).tmpfs},
		{"--dir", "DEST", "the same, unless it is visible already or only holds later mounts", (*translator).dir},
		{"--symlink", "SRC DEST", "accepted if the host has a link at DEST that leads to the same place", (*translator).symlink},

		{"--unshare-all", "", "all of the next six", (*translator).unshareAll},
		{"--unshare-net", "", "no network but the command's own listeners, on ephemeral loopback ports", (*translator).unshareNet},
		{"--unshare-ipc", "", "System V IPC is refused", (*translator).unshareIPC},
		{"--unshare-user", "", "root keeps no capability", (*translator).dropCaps},
		{"--unshare-pid", "", "outside processes can never be signalled or traced, but /proc still lists them", nothing},
		{"--unshare-uts", "", "nothing to do: the host name can never be changed", nothing},
		{"--unshare-cgroup", "", "nothing to do, but /proc still shows the host's cgroup paths", nothing},
		{"--unshare-user-try", "", "as --unshare-user", (*translator).dropCaps},
		{"--unshare-cgroup-try", "", "as --unshare-cgroup", nothing},
		{"--share-net", "", "undoes an earlier --unshare-net or --unshare-all", (*translator).shareNet},
		{"--disable-userns", "", holds, nothing},
		{"--assert-userns-disabled", "", holds, nothing},
		{"--uid", "UID", "accepted if it is the caller's own", func(t *translator, v []string) error { return sameID(v[0], t.caller.UID) }},
		{"--gid", "GID", "accepted if it is the caller's own", func(t *translator, v []string) error { return sameID(v[0], t.caller.GID) }},
		{"--cap-drop", "CAP", "ALL, or any of the three that root would keep, drops all three; the others are always dropped", (*translator).capDrop},

		{"--chdir", "DIR", "the working directory", func(t *translator, v []string) error { t.chdir = &v[0]; return nil }},
		{"--argv0", "VALUE", "the command's argv[0]", func(t *translator, v []string) error { t.argv0 = &v[0]; return nil }},
		{"--setenv", "VAR VALUE", "sets a variable", (*translator).setenv},
		{"--unsetenv", "VAR", "removes a variable", (*translator).unsetenv},
		{"--clearenv", "", "removes all variables so far", func(t *translator, _ []string) error { t.Spec.Env = spec.Env{Clear: true}; return nil }},
		{"--new-session", "", "a new session, with no terminal", func(t *translator, _ []string) error { t.Spec.NewSession = true; return nil }},
		{"--die-with-parent", "", "ends when the calling process ends", func(t *translator, _ []string) error { t.Spec.DieWithParent = true; return nil }},
		{"--args", "FD", "more flags, each ended by a NUL; at most 8 MiB", (*translator).moreArgs},
		{"--seccomp", "FD", "loads the filter on top of gosandbox's own; it must allow execveat", (*translator).seccomp},
		{"--add-seccomp-fd", "FD", "the same", (*translator).seccomp},
		{"--info-fd", "FD", "gets child-pid", func(t *translator, v []string) (err error) { t.InfoFD, err = t.take(v[0]); return err }},
		{"--json-status-fd", "FD", "gets child-pid, then exit-code", func(t *translator, v []string) (err error) { t.StatusFD, err = t.take(v[0]); return err }},
		{"--sync-fd", "FD", "stays open, outside, while the command runs", func(t *translator, v []string) error { _, err := t.take(v[0]); return err }},
		{"--level-prefix", "", "ignored: messages have no level", nothing},
		{"--not-a-security-boundary", "", "ignored: a step that fails still ends the run", nothing},
		{"--version", "", "prints the release of bubblewrap that is translated", func(t *translator, _ []string) error { t.Text = Version + "\n"; return nil }},
		{"--help", "", "prints this table", func(t *translator, _ []string) error { t.Text = usage(); return nil }},

		{"--bind-fd", "FD DEST", byName, nil},
		{"--ro-bind-fd", "FD DEST", byName, nil},
		{"--file", "FD DEST", noFile, nil},
		{"--bind-data", "FD DEST", noFile, nil},
		{"--ro-bind-data", "FD DEST", noFile, nil},
		{"--overlay-src", "SRC", noOverlay, nil},
		{"--overlay", "RWSRC WORKDIR DEST", noOverlay, nil},
		{"--tmp-overlay", "DEST", noOverlay, nil},
		{"--ro-overlay", "DEST", noOverlay, nil},
		{"--mqueue", "DEST", "there are no private message queues", nil},
		{"--perms", "OCTAL", "a tmpfs always has mode 0755", nil},
		{"--chmod", "OCTAL PATH", "run chmod in the command", nil},
		{"--size", "BYTES", "a tmpfs has the kernel's default size", nil},
		{"--lock-file", "DEST", "wrap the run in flock(1)", nil},
		{"--block-fd", "FD", "the command starts at once", nil},
		{"--userns", "FD", noNamespace, nil},
		{"--userns2", "FD", noNamespace, nil},
		{"--userns-block-fd", "FD", noNamespace, nil},
		{"--pidns", "FD", noNamespace, nil},
		{"--as-pid-1", "", "process ids are the host's", nil},
		{"--hostname", "NAME", "the host name is the host's", nil},
		{"--cap-add", "CAP", "no capability can be added", nil},
		{"--exec-label", "LABEL", noLabel, nil},
		{"--file-label", "LABEL", noLabel, nil},
	}
}

const usageLine = "usage: bwrap [OPTIONS...] [--] COMMAND [ARGS...]"

func usage() string {
	text := usageLine + "\n\nThis is gosandbox, which translates bubblewrap's options.\n\n"
	for _, f := range Flags() {
		if f.Refused() {
			f.Effect = "refused: " + f.Effect
		}
		text += fmt.Sprintf("    %-28s %s\n", f.Name+" "+f.Values, f.Effect)
	}
	return text
}

// applyTo names the flag and its values in any error.
func (f Flag) applyTo(t *translator, values []string) error {
	err := error(&spec.Problem{Cause: "this cannot be honoured: " + f.Effect})
	if !f.Refused() {
		if err = f.apply(t, values); err == nil {
			return nil
		}
	}
	p := &spec.Problem{Cause: f.Name, Remedy: spec.RemedyOf(err)}
	for _, value := range values {
		p.Cause += " " + spec.Quote(value)
	}
	p.Cause += ": " + err.Error()
	return p
}

func nothing(*translator, []string) error { return nil }

func sameID(text string, own int) error {
	if id, err := strconv.Atoi(text); err != nil || id != own {
		return fmt.Errorf("this cannot be honoured: the command keeps the caller's id, %d", own)
	}
	return nil
}

func (t *translator) unshareAll([]string) error {
	return errors.Join(t.unshareNet(nil), t.unshareIPC(nil), t.dropCaps(nil))
}

func (t *translator) unshareNet([]string) error {
	t.Spec.Network.Share = false
	return nil
}

func (t *translator) shareNet([]string) error {
	t.Spec.Network.Share = true
	return nil
}

func (t *translator) unshareIPC([]string) error {
	t.Spec.Permits &^= spec.PermitSysVIPC
	return nil
}

func (t *translator) dropCaps([]string) error {
	t.Spec.NoCaps = true
	return nil
}

func (t *translator) capDrop(v []string) error {
	const others = " DAC_READ_SEARCH FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN" +
		" NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE" +
		" SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM" +
		" BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE "
	switch name := strings.ToUpper(v[0]); name {
	case "ALL", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER":
		return t.dropCaps(nil)
	default:
		if rest, ok := strings.CutPrefix(name, "CAP_"); ok && strings.Contains(others, " "+rest+" ") {
			return nil
		}
	}
	return &spec.Problem{Cause: "no such capability", Remedy: "write ALL, or a name such as CAP_SYS_ADMIN"}
}

func (t *translator) setenv(v []string) error {
	return t.changeEnv(spec.EnvVar{Op: spec.EnvSet, Name: v[0], Value: v[1]})
}

func (t *translator) unsetenv(v []string) error {
	return t.changeEnv(spec.EnvVar{Op: spec.EnvUnset, Name: v[0]})
}

func (t *translator) changeEnv(v spec.EnvVar) error {
	if v.Name == "" || strings.Contains(v.Name, "=") {
		return errors.New("that is not the name of a variable")
	}
	t.Spec.Env.Vars = append(t.Spec.Env.Vars, v)
	return nil
}
