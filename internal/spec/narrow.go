package spec

import (
	"cmp"
	"slices"
)

// JoinHandle checks the syntax of call-join's arguments without touching a
// file. It returns the handle, which is "" if neither --call nor
// GOSANDBOX_CALL gives one, and the caller's descriptors that the flags name.
func JoinHandle(args []string, c Caller) (handle string, fds []int, err error) {
	flags, command, err := scanFlags(ModeJoin, args)
	if err != nil {
		return "", nil, err
	}
	b := newBuilder(Spec{Command: command}, Caller{})
	b.Dir = "/" // Narrow checks the real one
	for _, s := range flags {
		if kind := s.option.Kind; kind != KindPath && kind != KindSocket && kind != KindProfile {
			if err := b.apply(s); err != nil {
				return "", nil, err
			}
		}
	}
	for _, fd := range b.PassFDs {
		fds = append(fds, fd.From)
	}
	if b.StatusFD >= 0 {
		fds = append(fds, b.StatusFD)
	}
	slices.Sort(fds)
	return cmp.Or(b.Sub.Call, c.Getenv(CallVar)), slices.Compact(fds), b.checkUsage(ModeJoin)
}

// Narrow returns the spec of a member of the call s: the call's policy, then
// its [narrow] table, then the arguments of call-join. It leaves s unchanged.
func (s *Spec) Narrow(args []string, c Caller) (*Spec, error) {
	flags, command, err := scanFlags(ModeJoin, args)
	if err != nil {
		return nil, err
	}
	b := s.member(c)
	b.Command = command
	own, ownNarrow, err := gather(ModeJoin, flags, b)
	if err != nil {
		return nil, err
	}
	var settings []setting
	for _, kept := range s.Narrowing {
		option := findOption(kept.Name)
		if option == nil || !option.InNarrow() {
			return nil, &Problem{Cause: "the call's [narrow] table has the unknown key " + Quote(kept.Name), Remedy: "join with the gosandbox that holds the call"}
		}
		settings = append(settings, setting{option: option, value: kept.Value, narrow: true, ready: true})
	}
	if err := b.narrow(slices.Concat(settings, ownNarrow, own)); err != nil {
		return nil, err
	}
	if err := b.checkUsage(ModeJoin); err != nil {
		return nil, err
	}
	if err := b.findCommand(); err != nil {
		return nil, err
	}
	b.Grants = distinct(b.Grants)
	b.LockGroup = true
	member := b.Spec
	return &member, nil
}

// member starts from what a member inherits. The lists are clipped, so that
// appending to one copies it.
func (s *Spec) member(c Caller) *builder {
	n := s.Network
	b := newBuilder(Spec{
		Home:   s.Home,
		Cache:  s.Cache,
		Grants: slices.Clone(s.Grants),
		Used:   slices.Clip(s.Used),
		Network: Network{
			Share: n.Share, Broker: n.Broker, NamesOnly: true,
			Allow: slices.Clip(n.Allow), Block: slices.Clip(n.Block), Listen: slices.Clip(n.Listen), Unix: slices.Clip(n.Unix),
		},
		Env:          Env{s.Env.Inherit, s.Env.Clear, slices.Clip(s.Env.Vars)},
		Limits:       Limits{MaxFileSize: s.Limits.MaxFileSize, Optional: s.Limits.Optional},
		DenySyscalls: slices.Clip(s.DenySyscalls),
		Permits:      s.Permits,
		Waived:       s.Waived,
	}, c)
	b.call = s
	return b
}

// keepNarrow expands the [narrow] table, and tries it out so that a mistake
// shows now and not at the first join.
func (b *builder) keepNarrow(table []setting) error {
	if len(table) == 0 {
		return nil
	}
	var ready []setting
	for _, s := range table {
		s, skip, err := b.prepare(s)
		if err != nil {
			return err
		}
		if !skip {
			ready = append(ready, s)
			b.Narrowing = append(b.Narrowing, Setting{s.option.Name, s.value})
		}
	}
	member := b.member(b.caller)
	member.rehearsal = true
	return member.narrow(ready)
}

func (b *builder) narrow(settings []setting) error {
	if err := b.applyAll(settings); err != nil {
		return err
	}
	if b.NoCwd {
		b.Grants = slices.DeleteFunc(b.Grants, func(g Grant) bool { return g == Grant{b.call.Dir, Write, Run} })
	}
	if err := b.checkLinks(); err != nil {
		return err
	}
	if err := b.checkPathsWithinCall(); err != nil {
		return err
	}
	if flag := b.beyondCall(); flag != "" {
		if b.rehearsal {
			flag = "[narrow]: " + flag
		}
		return &Problem{Cause: flag + " asks for more than the call has", Remedy: widenTheCall}
	}
	// A member of a call that shares the network can be given a list, or nothing.
	if n := &b.Network; b.call.Network.Share && (len(n.Allow) > 0 || slices.ContainsFunc(n.Block, blocksAll)) {
		n.Share, b.Waived = false, b.Waived&^GuaranteeNetwork
	}
	return b.checkConflicts()
}

const widenTheCall = "a member can only give things up: add it to the call's own flags"

func blocksAll(d Dest) bool {
	all, err := ParseBlock("*")
	return err == nil && d.Covers(all)
}

func (b *builder) checkPathsWithinCall() error {
	var index *Index
	for _, c := range b.claims {
		if c.access != Read && c.access != Write {
			continue
		}
		if index == nil {
			index = b.call.Index()
		}
		has := index.Access(c.path)
		if has == Device && c.access == Write && index.nodes[c.path] != nil {
			continue // distinct keeps the default
		}
		if has < c.access || has == Tmpfs {
			return c.by.blame(&Problem{Cause: Quote(c.path) + " is more than the call has", Remedy: widenTheCall})
		}
	}
	return nil
}

// beyondCall names a flag, other than a grant, that asks for more than the
// call has, or returns "".
func (b *builder) beyondCall() string {
	call, limits := b.call, b.Limits
	checks := [...]struct {
		beyond bool
		flag   string
	}{
		{b.Home != call.Home, "--home"},
		{b.Permits != call.Permits, "--permit " + (b.Permits &^ call.Permits).String()},
		{b.Waived != call.Waived, "--waive " + (b.Waived &^ call.Waived).String()},
		{b.Network.Share && !call.Network.Share, "--share-net"},
		{b.Network.Broker != call.Network.Broker, "--broker"},
		{limits.Cgroup != "" && limits.Cgroup != call.Limits.Cgroup, "--cgroup"},
		{exceeds(limits.Memory, call.Limits.Memory), "--memory"},
		{exceeds(limits.Pids, call.Limits.Pids), "--pids"},
		{exceeds(limits.CPUs, call.Limits.CPUs), "--cpus"},
		{exceeds(limits.CPUTime, call.Limits.CPUTime), "--cpu-time"},
		{exceeds(limits.Timeout, call.Limits.Timeout), "--timeout"},
		{exceeds(limits.MaxOutput, call.Limits.MaxOutput), "--max-output"},
		{exceeds(limits.MaxFileSize, call.Limits.MaxFileSize), "--max-file-size"},
	}
	for _, c := range checks {
		if c.beyond {
			return c.flag
		}
	}
	return b.Network.beyond(call.Network)
}

// beyond names a rule that n added to those of call and that they do not cover.
func (n Network) beyond(call Network) string {
	// With a broker and no rules of its own, the call has whatever the broker allows.
	anywhere := call.Share || call.Broker != "" && len(call.Allow) == 0
	for _, d := range n.Allow[len(call.Allow):] {
		if !anywhere && !slices.ContainsFunc(call.Allow, func(has Dest) bool { return has.Covers(d) }) {
			return "--allow " + Quote(d.String())
		}
	}
	for _, l := range n.Listen[len(call.Listen):] {
		if !call.Share && !slices.Contains(call.Listen, l) {
			return "--listen " + Quote(l.String())
		}
	}
	for _, socket := range n.Unix[len(call.Unix):] {
		if !slices.Contains(call.Unix, socket) {
			return "--unix " + Quote(socket)
		}
	}
	return ""
}

func exceeds[T ~int | ~int64 | ~float64](asked, limit T) bool { return limit != 0 && asked > limit }
