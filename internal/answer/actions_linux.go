package answer

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
	"gosandbox/internal/probe"
	"gosandbox/internal/socket"
	"gosandbox/internal/spec"
)

// Actions is what the filter does with each class of call, for a run that has a
// supervisor. devices says that the run was granted devices of its own.
//
// A waived guarantee's calls are still trapped, as a nested run may hold it.
func Actions(h *probe.Host, s *spec.Spec, devices bool) *filter.Actions {
	waived := func(g spec.Guarantee) bool { return s.Waived&g != 0 }
	allowIf := func(allowed bool, otherwise filter.Action) filter.Action {
		if allowed {
			return filter.Allow
		}
		return otherwise
	}
	const allow, trap = filter.Allow, filter.Trap
	forbidden, denied, unknownIoctl := filter.Refuse(unix.EPERM), filter.Refuse(unix.EACCES), filter.Refuse(unix.ENOTTY)
	shared, perf := s.Network.Share, s.Permits&spec.PermitPerf != 0
	return &filter.Actions{
		filter.Unknown:   filter.Refuse(unix.ENOSYS),
		filter.Ordinary:  allow,
		filter.Forbidden: forbidden,

		filter.FileUse:      allow,
		filter.Scratch:      trap,
		filter.Metadata:     trap,
		filter.SetID:        forbidden,
		filter.Truncate:     allowIf(h.Has(probe.Truncation), trap),
		filter.ReadTruncate: allowIf(h.Has(probe.Truncation), denied),
		filter.DeviceIoctl:  allowIf(devices || perf, unknownIoctl),
		filter.ForeignIoctl: unknownIoctl,

		filter.Signal:    allowIf(h.Has(probe.Signals), trap),
		filter.Async:     allowIf(h.Has(probe.DescriptorSignals) || h.Has(probe.Signals) && !s.SharesGroup(), trap),
		filter.Process:   trap,
		filter.Group:     trap,
		filter.Trace:     trap,
		filter.Registers: trap,
		filter.HostIPC:   allowIf(waived(spec.GuaranteeProcesses), forbidden),
		filter.SysVIPC:   allowIf(waived(spec.GuaranteeProcesses) || s.Permits&spec.PermitSysVIPC != 0, forbidden),
		filter.Perf:      allowIf(perf, forbidden),

		filter.Address:       trap,
		filter.Listen:        trap,
		filter.StreamSocket:  allowIf(h.CanTake && s.Network.Broker == "", trap),
		filter.UDPSocket:     trap,
		filter.UnixDatagram:  allowIf(!socket.RelaysLocal(h, s), trap),
		filter.SendTo:        allowIf(shared && !socket.RelaysLocal(h, s), trap),
		filter.DatagramUse:   allowIf(!socket.Emulates(h, s), trap),
		filter.OtherIPSocket: allowIf(shared, denied),
		filter.OtherSocket:   denied,
		filter.FastOpen:      allowIf(shared, filter.Refuse(unix.EOPNOTSUPP)),
		filter.Reroute:       allowIf(shared, forbidden),

		filter.NewListener: filter.Refuse(unix.EBUSY),
		filter.Control:     trap,
	}
}

// Nested turns a run's actions into those of one inside a run. The outer filter
// does the trapping; a trap of the inner's, with no listener, would be ENOSYS.
func Nested(a *filter.Actions) *filter.Actions {
	for class, action := range a {
		if action == filter.Trap {
			a[class] = filter.Allow
		}
	}
	return a
}

// Unsupervised turns a run's actions into those of --exec. What a supervisor
// would judge is refused, unless the kernel judges it too or it is waived.
func Unsupervised(a *filter.Actions, h *probe.Host, s *spec.Spec) []filter.Exception {
	waived := func(g spec.Guarantee) bool { return s.Waived&g != 0 }
	shared, brokered := s.Network.Share, s.Network.Broker != ""
	kernelJudges := h.Has(probe.NamedSockets) || waived(spec.GuaranteeSockets) && (shared || h.Has(probe.TCP))
	if filter.Enclosed() {
		// An outer supervisor would make our connects, by its own rules alone.
		kernelJudges = shared && waived(spec.GuaranteeSockets)
	}
	for _, rule := range []struct {
		class         filter.Class
		allowed, sent bool // sent to the broker
		errno         unix.Errno
	}{
		{filter.Scratch, true, false, 0},
		{filter.Metadata, waived(spec.GuaranteeMetadata), false, unix.EPERM},
		{filter.Truncate, false, false, unix.EACCES},
		{filter.Signal, waived(spec.GuaranteeProcesses), false, unix.EPERM},
		{filter.Async, waived(spec.GuaranteeProcesses), false, unix.EPERM},
		{filter.Process, waived(spec.GuaranteeProcesses), false, unix.EPERM},
		{filter.Group, !s.LockGroup, false, unix.EPERM},
		{filter.Trace, true, false, 0},
		{filter.Registers, false, false, unix.EPERM},
		{filter.Address, kernelJudges, brokered, unix.EACCES},
		{filter.Listen, shared, brokered, unix.EACCES},
		{filter.StreamSocket, true, brokered, 0},
		{filter.UDPSocket, shared, brokered, unix.EACCES},
		{filter.UnixDatagram, waived(spec.GuaranteeSockets), brokered, unix.EACCES},
		{filter.SendTo, true, brokered, 0},
		{filter.DatagramUse, true, brokered, 0},
		{filter.Control, false, false, unix.ENOSYS},
	} {
		switch {
		case a[rule.class] != filter.Trap || rule.sent:
		case rule.allowed:
			a[rule.class] = filter.Allow
		default:
			a[rule.class] = filter.Refuse(rule.errno)
		}
	}
	if a[filter.Signal] == filter.Allow {
		return nil
	}
	// The command keeps our pid, so it at least can raise a signal.
	self := uint32(unix.Getpid())
	return []filter.Exception{{Number: unix.SYS_KILL, First: self, Action: filter.Allow}, {Number: unix.SYS_TGKILL, First: self, Action: filter.Allow}}
}

// Observed is a copy of a run's actions that also traps what the filter would
// refuse, and what Landlock judges, so that an Observer sees it.
func Observed(a *filter.Actions) *filter.Actions {
	observed := *a
	for class, action := range a {
		if action != filter.Allow {
			observed[class] = filter.Trap
		}
	}
	// The last two are seen even where they are permitted, for learn.
	for _, class := range []filter.Class{filter.FileUse, filter.Truncate, filter.ReadTruncate, filter.SysVIPC, filter.Perf} {
		observed[class] = filter.Trap
	}
	return &observed
}

// NameOf is the name under which the domain's processes were handed an address,
// or "". An Observer shows addresses by it.
func (d *Domain) NameOf(addr netip.Addr) string { return d.sockets.NameOf(addr) }
