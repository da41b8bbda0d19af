// Package filter holds the seccomp programs, and receives and answers the
// calls that they trap.
//
// The table in package table sorts every system call into a Class. It is
// compiled ahead of time; a launch only fills in what happens to each class.
package filter

//go:generate go run -tags libseccomp ./gen

// Class is a kind of system call that one decision covers.
type Class uint8

// The classes. The table says which calls belong to each.
const (
	Unknown   Class = iota // not in the table
	Ordinary               // harmless, or judged by the kernel
	Forbidden              // of no use to a confined command

	FileUse      // names a file, which Landlock judges
	Scratch      // may be meant for private scratch
	Metadata     // changes mode, owner, times, attributes or flags
	SetID        // creates a set-uid or set-gid file
	Truncate     // truncates by name
	ReadTruncate // truncates while opening for reading
	DeviceIoctl  // an ioctl that only some device knows
	ForeignIoctl // a file system's or the console's own ioctl

	Signal    // sends a signal
	Async     // arranges for signals from a descriptor
	Process   // changes the limits or scheduling of a process named by id
	Group     // leaves the process group
	Trace     // has a traced process stop as it exits
	Registers // on arm64, sets a traced thread's registers
	HostIPC   // keyrings, message queues, typing into the terminal
	SysVIPC
	Perf

	Address       // connect and bind
	Listen        // starts listening
	StreamSocket  // makes a TCP socket, or a UNIX one that can listen
	UDPSocket     // makes a UDP socket
	UnixDatagram  // makes a UNIX datagram socket
	SendTo        // sends to an address
	DatagramUse   // behaves differently on a relayed datagram socket
	OtherIPSocket // MPTCP, SCTP, ping and raw sockets
	OtherSocket   // every other address family
	FastOpen      // connects without connect
	Reroute       // sends packets to where no connect was judged

	NewListener // asks for a seccomp listener
	Control     // a nested launcher calling its supervisor
)

// ControlOp is the seccomp operation, unknown to the kernel, by which a nested
// launcher reaches its supervisor.
const ControlOp = 0x67736278

// Name is a system call's name.
type Name string
