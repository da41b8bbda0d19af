package explain

import (
	"path"
	"slices"
	"strings"

	"gosandbox/internal/spec"
)

// Finding is the denials that one flag would allow.
type Finding struct {
	Flag     Flag // none if nothing can, or nothing should, allow them
	Kinds    []Kind
	Item     string // the first
	Items    int    // how many differ
	Programs []string
	Count    int
	Note     string
	// Careful marks a flag that opens credentials, undoes the user's own rule or
	// gives up a guarantee. It is left out of the line to paste.
	Careful bool
}

// Report is what a log comes to.
type Report struct {
	Findings []Finding // in the order in which they first happened
	Dropped  int       // denials that the log had no room for
}

const maxPrograms = 3

// Report groups the denials, and finds the flag for each group.
func (l *Log) Report(s Setting) Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	denials := withoutEchoes(l.order)
	needs := make([]spec.Grant, len(denials))
	for i, d := range denials {
		if d.Kind.access() != spec.Deny {
			needs[i] = s.need(d)
		}
	}
	type key struct {
		flag, rule Flag
		call       string
	}
	type seen struct {
		key
		item string
	}
	r, cover := Report{Dropped: l.dropped}, s.cover(denials, needs)
	places, items := map[key]int{}, map[seen]bool{}
	for i, d := range denials {
		k := key{flag: allowing(d), rule: d.Rule}
		if g := needs[i]; g.Path != "" {
			if d.Rule.Name == "" {
				g = cover.holding(g)
			}
			if k.flag = (Flag{g.Access.String(), g.Path}); !exists(g.Path) {
				continue // it was temporary, and making it is a finding of its own
			}
		} else if k.flag.Name == "" {
			k.call = d.Item
		}
		if _, ok := places[k]; !ok {
			places[k], r.Findings = len(r.Findings), append(r.Findings, s.advise(d, k.flag))
		}
		f := &r.Findings[places[k]]
		f.include(d, l.counts[d])
		if !items[seen{k, d.Item}] {
			items[seen{k, d.Item}], f.Items = true, f.Items+1
		}
		if !f.Careful && needs[i].Path != "" && s.isStore(d.Item) {
			f.Note, f.Careful = opensStore(d.Item), true
		}
	}
	return r
}

func (f *Finding) include(d Denial, count int) {
	f.Count += count
	if !slices.Contains(f.Kinds, d.Kind) {
		f.Kinds = append(f.Kinds, d.Kind)
	}
	if d.Program != "" && len(f.Programs) < maxPrograms && !slices.Contains(f.Programs, d.Program) {
		f.Programs = append(f.Programs, d.Program)
	}
}

// withoutEchoes drops what only follows from something else: the look-up of a name
// that was then dialled, the same name in each search domain, and address sorting.
func withoutEchoes(all []Denial) []Denial {
	seen := map[Denial]bool{}
	for _, d := range all {
		switch d.Kind {
		case Connect:
			if host, _ := splitDestination(d.Item); strings.HasPrefix(d.Item, "tcp") {
				seen[Denial{Kind: Connect, Item: host}] = true
			}
		case Lookup, sorted:
			seen[Denial{Kind: d.Kind, Item: d.Item}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(d Denial) bool {
		switch d.Kind {
		case Connect:
			_, port := splitDestination(d.Item)
			return strings.HasPrefix(d.Item, "udp") && seen[Denial{Kind: sorted, Item: port}]
		case Lookup:
			for i, c := range d.Item {
				if c == '.' && strings.Contains(d.Item[:i], ".") && seen[Denial{Kind: Lookup, Item: d.Item[:i]}] {
					return true
				}
			}
			return seen[Denial{Kind: Connect, Item: d.Item}]
		}
		return d.Kind == sorted
	})
}

// splitDestination splits proto://host:port into host and :port.
func splitDestination(item string) (host, port string) {
	i := strings.LastIndexByte(item, ':')
	return item[len("tcp://"):i], item[i:]
}

// allowing is the flag for a denial that is not about a file.
func allowing(d Denial) Flag {
	switch d.Kind {
	case Socket:
		return Flag{"unix", d.Item}
	case Connect, Lookup:
		return Flag{"allow", strings.TrimPrefix(d.Item, "tcp://")}
	}
	return d.Allow
}

func opensStore(store string) string {
	return "careful: this opens a credential store, " + spec.Quote(store)
}

// advise starts a finding, with what the user should know about its flag.
func (s Setting) advise(d Denial, flag Flag) Finding {
	f := Finding{Flag: flag, Item: d.Item}
	grants := d.Kind.access() != spec.Deny
	store := ""
	if grants {
		store = storeIn(flag.Value)
	}
	if (grants || d.Kind == Socket) && s.isStore(flag.Value) {
		store = flag.Value
	}
	switch {
	case d.Rule.Name != "":
		f.Flag, f.Note, f.Careful = Flag{}, "your own rule refuses it: "+d.Rule.String(), true
	case grants && s.offLimits(flag.Value) != "":
		f.Flag, f.Note, f.Careful = Flag{}, "no flag is suggested: it would open all of "+s.offLimits(flag.Value), true
		if d.Kind == Create {
			f.Note += "; create it first, then grant it alone"
		}
	case store != "":
		f.Note, f.Careful = opensStore(store), true
	case flag.Name == "":
		f.Note = "no flag allows it"
	case flag.Name == "waive", flag.Name == "share-net":
		f.Note, f.Careful = "careful: this gives up a guarantee", true
	case flag == Flag{"rw", "/proc"}:
		f.Note, f.Careful = "careful: for root, this opens the kernel's settings too", true
	case d.Kind == Execute && path.Base(d.Item) == "rustup":
		f.Note = "rustup needs its toolchains too, which -p rust grants"
	case flag.Name == "allow" && s.Policy.Network.Broker != "":
		f.Note, f.Careful = "the broker must allow it, and so must the run if it has rules of its own", true
	case d.Kind == Lookup:
		f.Note = "ports 80 and 443; add :PORT for another"
	case grants && s.Shared(flag.Value):
		f.Note = "other programs keep their files there too"
	case (d.Kind == Create || d.Kind == Remove) && s.grantsFileIn(flag.Value):
		f.Note = "a file there is granted, but to replace it, grant the directory"
	}
	return f
}

// grantsFileIn says whether the user made a single file in dir writable.
func (s Setting) grantsFileIn(dir string) bool {
	return slices.ContainsFunc(s.Policy.Grants, func(g spec.Grant) bool {
		return g.Origin == spec.User && g.Access == spec.Write && path.Dir(g.Path) == dir && !exists(g.Path+"/.")
	})
}
