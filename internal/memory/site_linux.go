package memory

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// CgroupRemedy says how to get a delegated cgroup.
const CgroupRemedy = "start it in one: systemd-run --user --scope -p Delegate=yes gosandbox ... (as root, without --user)"

const cgroupRoot = "/sys/fs/cgroup"

// site is a cgroup under which a call's own can be made.
type site struct {
	dir    string
	enable []string // the controllers that dir does not yet pass down
	// vacate says that we are alone in dir, and must move to a leaf first: a
	// cgroup that holds processes cannot pass controllers down.
	vacate bool
}

// findSite looks at --cgroup, or else at our own cgroup and then its parent.
func findSite(l spec.Limits) (site, error) {
	own, err := ownCgroup()
	if err != nil {
		return site{}, err
	}
	if l.Cgroup != "" {
		dir, err := filepath.Abs(l.Cgroup)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil || !spec.Within(dir, cgroupRoot) {
			return site{}, errors.New("it is not a directory in " + cgroupRoot)
		}
		return examine(dir, own, l)
	}
	parent := filepath.Dir(own)
	if !delegated(own) && (own == cgroupRoot || !delegated(parent)) {
		return site{}, fmt.Errorf("%q is not delegated to this user", own)
	}
	var s site
	if delegated(own) {
		if s, err = examine(own, own, l); err == nil || own == cgroupRoot || !delegated(parent) {
			return s, err
		}
	}
	if s, err = examine(parent, own, l); err == nil && len(s.enable) > 0 {
		err = fmt.Errorf("%q does not pass down the %s controller", parent, s.enable[0])
	}
	return s, err
}

func ownCgroup() (string, error) {
	var fs unix.Statfs_t
	if unix.Statfs(cgroupRoot, &fs) != nil || fs.Type != unix.CGROUP2_SUPER_MAGIC {
		return "", errors.New(cgroupRoot + " is not cgroup v2")
	}
	for line := range strings.Lines(string(readFile("/proc/self/cgroup"))) {
		if path, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::"); ok && !spec.Within(path, "/..") {
			// The mount may show another part of the hierarchy than the path means.
			if dir := filepath.Join(cgroupRoot, path); slices.Contains(words(dir, "cgroup.procs"), strconv.Itoa(os.Getpid())) {
				return dir, nil
			}
		}
	}
	return "", errors.New("this process's cgroup is not visible in " + cgroupRoot)
}

// delegated reports whether dir is ours to arrange. Root could write anywhere,
// so it goes by the service manager's mark.
func delegated(dir string) bool {
	if os.Geteuid() != 0 {
		return unix.Access(dir, unix.W_OK) == nil
	}
	return dir == cgroupRoot || slices.ContainsFunc([]string{"trusted.delegate", "user.delegate"}, func(mark string) bool {
		_, err := unix.Getxattr(dir, mark, nil)
		return err == nil
	})
}

// examine checks that a cgroup under dir could hold l for a child of a process in own.
func examine(dir, own string, l spec.Limits) (site, error) {
	common := own
	for ; !spec.Within(dir, common); common = filepath.Dir(common) {
		if limit := anyLimit(common); limit != "" {
			return site{}, fmt.Errorf("a cgroup under %q would escape %s of %q", dir, limit, common)
		}
	}
	// Moving a process takes the right to write at the common ancestor. Unlike
	// access(2), opening also meets the rules of a sandbox around us.
	for _, d := range [...]string{dir, common} {
		fd, err := unix.Open(d+"/cgroup.procs", unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return site{}, fmt.Errorf("cannot write %q: %w", d+"/cgroup.procs", err)
		}
		closeFD(fd)
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return site{}, fmt.Errorf("cannot write %q: %w", dir, err)
	}
	kind := strings.Join(words(dir, "cgroup.type"), " ") // the true root has none, and may hold processes
	if kind != "" && kind != "domain" {
		return site{}, fmt.Errorf("%q is of type %q", dir, kind)
	}

	s := site{dir: dir}
	available, enabled := words(dir, "cgroup.controllers"), words(dir, "cgroup.subtree_control")
	for _, controller := range controllers(l) {
		if !slices.Contains(available, controller) {
			return site{}, fmt.Errorf("%q lacks the %s controller", dir, controller)
		}
		if !slices.Contains(enabled, controller) {
			s.enable = append(s.enable, controller)
		}
	}
	if len(s.enable) > 0 && kind != "" {
		members := words(dir, "cgroup.procs")
		s.vacate = dir == own && len(members) == 1
		if len(members) > 0 && !s.vacate {
			return site{}, fmt.Errorf("%q holds other processes", dir)
		}
	}
	return s, nil
}

func controllers(l spec.Limits) (names []string) {
	if l.Memory > 0 {
		names = append(names, "memory")
	}
	if l.Pids > 0 {
		names = append(names, "pids")
	}
	if l.CPUs > 0 {
		names = append(names, "cpu")
	}
	return names
}

// anyLimit names a limit that is set on the cgroup, or is "".
func anyLimit(dir string) string {
	if strings.HasPrefix(filepath.Base(dir), cgroupPrefix) {
		return "the limits"
	}
	names := listDir(dir)
	if names == nil {
		return "the unreadable limits"
	}
	for _, name := range names {
		if !strings.HasSuffix(name, ".max") && !strings.HasSuffix(name, ".high") && name != "cpuset.cpus" && name != "cpuset.mems" {
			continue
		}
		// No limit is an empty file, or "max" on each line.
		for line := range bytes.Lines(readFile(dir + "/" + name)) {
			if value := bytes.TrimSpace(line); len(value) > 0 && !bytes.HasPrefix(value, []byte("max")) && !bytes.HasSuffix(value, []byte(" max")) {
				return name
			}
		}
	}
	return ""
}

func words(dir, file string) []string { return strings.Fields(string(readFile(dir + "/" + file))) }
