package bwrap

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"gosandbox/internal/spec"
)

func try(bind action) action {
	return func(t *translator, v []string) error {
		if _, err := t.source(v[0]); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return bind(t, v)
	}
}

func (t *translator) source(name string) (string, error) {
	if name == "" || t.caller.Dir == "" && !path.IsAbs(name) {
		return "", fs.ErrNotExist
	}
	found, _, err := t.host.Resolve(t.caller.Dir, name)
	return found, err
}

func (t *translator) bindReadOnly(v []string) error { return t.bind(v[0], v[1], readOnly, false) }
func (t *translator) bindWritable(v []string) error { return t.bind(v[0], v[1], writable, false) }
func (t *translator) bindDevices(v []string) error  { return t.bind(v[0], v[1], writable, true) }

func (t *translator) bind(from, to string, k kind, withDevices bool) error {
	source, err := t.source(from)
	if err != nil {
		return err
	}
	dest, links, err := t.host.Resolve("/", to)
	if source != dest {
		// An empty directory that is writable, and hides nothing, is meant to be filled.
		if source != os.DevNull && (!isEmptyDirectory(source) || k == writable && !t.files.shows(dest)) {
			return cannotMove("bind " + spec.Quote(source) + " at its own path")
		}
		return t.mask(dest, links, err)
	}
	if err := t.checkLinks(dest, links, k); err != nil {
		return err
	}
	switch {
	case withDevices || dest != "/" && !holdsDevices(dest):
		t.files.mount(dest, k, links)
	case dest == "/":
		t.files.mount(dest, k, links)
		t.files.mount("/dev", devices, nil)
	default: // no device opens through a plain bind
		t.files.mount(dest, masked, links)
	}
	return nil
}

func holdsDevices(path string) bool {
	return spec.Within(path, "/dev") && !spec.Within(path, "/dev/shm") && !spec.Within(path, "/dev/mqueue") && !spec.Within(path, "/dev/hugepages")
}

// checkLinks refuses a bind that a link in a writable one leads to more than
// that one gives.
func (t *translator) checkLinks(dest string, links []string, k kind) error {
	now := t.files.holder(dest)
	for _, name := range links {
		holder := t.files.holder(name)
		if holder.kind == writable && (!spec.Within(dest, holder.path) || now.kind != writable && now.kind != k) {
			return &spec.Problem{
				Cause:  "the symbolic link " + spec.Quote(name) + " is in a writable bind, and an earlier run may have planted it",
				Remedy: "if you mean " + spec.Quote(dest) + ", name that path",
			}
		}
	}
	return nil
}

// mask takes a bind of nothing over dest. missing is the error of finding that.
func (t *translator) mask(dest string, links []string, missing error) error {
	if missing == nil && dest == "/" {
		return errors.New("this cannot be honoured: / itself cannot be masked")
	}
	if missing == nil {
		t.files.mount(dest, masked, links)
	} else if dest == "" || t.files.shows(dest) {
		return noPlaceholder(missing)
	}
	return nil
}

func isEmptyDirectory(path string) bool {
	if !isDirectory(path) { // opening a FIFO would wait
		return false
	}
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = dir.Close() }()
	_, err = dir.Readdirnames(1)
	return err == io.EOF
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func cannotMove(remedy string) error {
	return &spec.Problem{Cause: "this cannot be honoured: a path cannot be moved", Remedy: remedy}
}

func noPlaceholder(cause error) error {
	return &spec.Problem{Cause: "this cannot be honoured: " + cause.Error() + ", and no mount point is ever made on the host", Remedy: "create it first"}
}

func (t *translator) remount(v []string) error {
	dest, _, _ := t.host.Resolve("/", v[0])
	mount := t.files.holder(dest)
	if mount.path != dest {
		return errors.New("nothing was mounted there")
	}
	switch mount.kind {
	case writable:
		mount.kind = readOnly
	case tmpfs:
		mount.kind = masked
	}
	closeDirectories(mount)
	return nil
}

// closeDirectories takes the writing from those that --dir made in a mount.
func closeDirectories(mount *place) {
	for _, p := range mount.children {
		if p.kind == directory {
			p.kind = passage
		}
		if p.kind == passage {
			closeDirectories(p)
		}
	}
}

func (t *translator) onlyAt(name, own string, k kind) error {
	if dest, _, _ := t.host.Resolve("/", name); dest != own {
		return cannotMove("write " + own)
	}
	t.files.mount(own, k, nil)
	return nil
}

func (t *translator) proc(v []string) error { return t.onlyAt(v[0], "/proc", readOnly) }

func (t *translator) dev(v []string) error {
	if err := t.onlyAt(v[0], "/dev", devices); err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "ptmx"} {
		if path, links, err := t.host.Resolve("/dev", name); err == nil {
			t.files.mount(path, device, links)
		}
	}
	return nil
}

// blank finds the place for a new, empty directory.
func (t *translator) blank(name string) (dest string, links []string, err error) {
	dest, links, err = t.host.Resolve("/", name)
	around := t.files.holder(dest)
	switch {
	case err == nil && !isDirectory(dest):
		return "", nil, errors.New("that is not a directory on the host")
	case err != nil && (dest == "" || around.kind != tmpfs || !errors.Is(err, fs.ErrNotExist)):
		return "", nil, noPlaceholder(err)
	}
	return dest, links, nil
}

func (t *translator) tmpfs(v []string) error {
	dest, links, err := t.blank(v[0])
	if dest == "/" {
		t.files = newTree() // as it was at the start
	} else if err == nil {
		t.files.mount(dest, tmpfs, links)
	}
	return err
}

func (t *translator) dir(v []string) error {
	dest, _, err := t.blank(v[0])
	if err == nil && dest != "/" && !t.files.shows(dest) {
		if p := t.files.reach(dest); p.kind == passage {
			p.kind = directory
		}
	}
	return err
}

func (t *translator) symlink(v []string) error {
	parent, name := path.Split(v[1])
	dir, _, _ := t.host.Resolve("/", parent)
	at := path.Join(dir, name)
	wanted, _, _ := t.host.Resolve(dir, v[0])
	if found, links, _ := t.host.Resolve("/", at); dir == "" || wanted == "" || found != wanted || len(links) == 0 {
		return &spec.Problem{Cause: "this cannot be honoured: the host has no such link", Remedy: "leave it out, or make the link on the host"}
	}
	t.files.reach(at).kind = link
	return nil
}
