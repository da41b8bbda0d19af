package darwin

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"gosandbox/internal/spec"
)

// universe is every path of a small tree, with defaults of each kind among them.
func universe() (paths []string, defaults []spec.Grant) {
	paths = []string{"/", "/Users", "/System", "/System/Library", "/System/Library/a", "/dev", "/dev/null", "/dev/other"}
	for level := []string{"/Users"}; len(level) < 16; {
		var next []string
		for _, dir := range level {
			next = append(next, dir+"/a", dir+"/ab") // one name is a prefix of the other
		}
		paths, level = append(paths, next...), next
	}
	return paths, []spec.Grant{{Path: "/System/Library", Access: spec.Read}, {Path: "/dev/null", Access: spec.Device}}
}

func randomSpec(seed uint64, paths []string, defaults []spec.Grant) *spec.Spec {
	r := rand.New(rand.NewPCG(seed, 0))
	s := &spec.Spec{Grants: slices.Clone(defaults)}
	if r.IntN(8) == 0 {
		s.Waived = spec.GuaranteeCarveOuts
	}
	for range r.IntN(12) {
		g := user([]spec.Access{spec.Read, spec.Write, spec.Deny}[r.IntN(3)], paths[r.IntN(1+r.IntN(len(paths)))])
		if g.Access != spec.Deny && r.IntN(4) == 0 {
			g.Origin = spec.Run
		}
		if g.Path == "/dev/null" && (g.Access == spec.Write || g.Origin == spec.Run) {
			continue // the spec folds these into the default, which a deny above then removes
		}
		s.Grants = append(s.Grants, g)
	}
	return s
}

func TestProfileAgreesWithTheSpec(t *testing.T) {
	read, write := []spec.Access{spec.Read, spec.Write}, []spec.Access{spec.Write}
	allowedBy := map[string][]spec.Access{
		"file-read-data": {spec.Read, spec.Device, spec.Write}, "file-read-xattr": {spec.Read, spec.Device, spec.Write},
		"process-exec": read, "file-map-executable": read,
		"file-write-data": {spec.Device, spec.Write}, "file-ioctl": {spec.Device, spec.Write},
		"file-write-create": write, "file-write-mode": write, "file-write-xattr": write, "network-bind": write,
		"file-write-setugid": nil, "network-outbound": nil,
	}
	paths, defaults := universe()
	seen := map[spec.Access]int{}
	for seed := range uint64(400) {
		s := randomSpec(seed, paths, defaults)
		p := generate(t, s, Run{})
		e, index := evaluate(t, p), s.Index()
		for _, name := range paths {
			access := index.Access(name)
			seen[access]++
			for operation, accesses := range allowedBy {
				want := slices.Contains(accesses, access) || name == "/" && strings.HasPrefix(operation, "file-read")
				if e.allows(operation, name) != want {
					t.Fatalf("seed %d: %s on %s, which is %v: want %v\n%v\n%s", seed, operation, name, access, want, s.Grants, p)
				}
			}
			// Renaming a directory would take a carve-out from under its rule.
			holdsCarveOut := slices.ContainsFunc(paths, func(inner string) bool {
				return strings.HasPrefix(inner, name+"/") && index.Access(inner) != spec.Write
			})
			want := access == spec.Write && index.Access(path.Dir(name)) == spec.Write && !holdsCarveOut
			if name != "/" && e.allows("file-write-unlink", name) != want {
				t.Fatalf("seed %d: renaming %s: want %v\n%v\n%s", seed, name, want, s.Grants, p)
			}
			if e.allows("file-read-data", dataVolume+name) {
				t.Fatalf("seed %d: %s can be read by its long name", seed, name)
			}
		}
	}
	if len(seen) != 4 {
		t.Errorf("the specs did not give every kind of access: %v", seen)
	}
}

func TestSystemPathsNeedNoEscapingOrResolving(t *testing.T) {
	for _, row := range systemPaths {
		for name := range strings.SplitSeq(row.paths, " ") {
			if name != kernelSpelling(path.Clean(name)) || strings.ContainsAny(name, `"\`) || row.reason == "" {
				t.Errorf("%q", name)
			}
		}
	}
}
