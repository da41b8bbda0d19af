package main

import (
	"fmt"

	"github.com/elastic/go-seccomp-bpf/arch"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

// next marks a jump to the following rule, until the rule's length is known.
const next = 0xff

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(op uint16, value uint32, yes, no uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | op, K: value, Jt: yes, Jf: no}
}

func refuse(errno unix.Errno) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// compile turns a profile into one test after another, for the native architecture.
// As under runc, a call that is newer than all that it knows gets ENOSYS.
func compile(profile *specs.LinuxSeccomp) ([]unix.SockFilter, error) {
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	program := []unix.SockFilter{load(offsetArch), jump(unix.BPF_JEQ, uint32(native.ID), 1, 0), refuse(unix.ENOSYS)}
	newest := 0
	for _, rule := range profile.Syscalls {
		for _, name := range rule.Names {
			if number, known := native.SyscallNames[name]; known {
				block, err := compileRule(uint32(number), rule)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
				program, newest = append(program, block...), max(newest, number)
			}
		}
	}
	otherwise, err := verdict(profile.DefaultAction, profile.DefaultErrnoRet)
	return append(program, load(offsetNumber), jump(unix.BPF_JGT, uint32(newest), 0, 1), refuse(unix.ENOSYS), otherwise), err
}

func compileRule(number uint32, rule specs.LinuxSyscall) ([]unix.SockFilter, error) {
	block := []unix.SockFilter{load(offsetNumber), jump(unix.BPF_JEQ, number, 0, next)}
	for _, arg := range rule.Args {
		test, err := compare(arg)
		if err != nil {
			return nil, err
		}
		block = append(block, test...)
	}
	last, err := verdict(rule.Action, rule.ErrnoRet)
	block = append(block, last)
	for i := range block {
		for _, to := range []*uint8{&block[i].Jt, &block[i].Jf} {
			if *to == next {
				*to = uint8(len(block) - i - 1)
			}
		}
	}
	return block, err
}

// compare falls through if a 64-bit argument passes the test.
func compare(arg specs.LinuxSeccompArg) ([]unix.SockFilter, error) {
	low, high := load(offsetArgs+8*uint32(arg.Index)), load(offsetArgs+8*uint32(arg.Index)+4)
	lo, hi := uint32(arg.Value), uint32(arg.Value>>32)
	and := func(mask uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND, K: mask} }
	const eq, gt, ge = unix.BPF_JEQ, unix.BPF_JGT, unix.BPF_JGE
	switch arg.Op {
	case specs.OpEqualTo:
		return []unix.SockFilter{high, jump(eq, hi, 0, next), low, jump(eq, lo, 0, next)}, nil
	case specs.OpNotEqual:
		return []unix.SockFilter{high, jump(eq, hi, 0, 2), low, jump(eq, lo, next, 0)}, nil
	case specs.OpGreaterThan:
		return []unix.SockFilter{high, jump(gt, hi, 3, 0), jump(eq, hi, 0, next), low, jump(gt, lo, 0, next)}, nil
	case specs.OpLessThan:
		return []unix.SockFilter{high, jump(gt, hi, next, 0), jump(eq, hi, 0, 2), low, jump(ge, lo, next, 0)}, nil
	case specs.OpMaskedEqual:
		return []unix.SockFilter{high, and(hi), jump(eq, uint32(arg.ValueTwo>>32), 0, next), low, and(lo), jump(eq, uint32(arg.ValueTwo), 0, next)}, nil
	}
	return nil, fmt.Errorf("the profile has a new operator, %s", arg.Op)
}

func verdict(action specs.LinuxSeccompAction, errno *uint) (unix.SockFilter, error) {
	switch {
	case action == specs.ActAllow:
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}, nil
	case action != specs.ActErrno:
		return unix.SockFilter{}, fmt.Errorf("the profile has a new action, %s", action)
	case errno == nil:
		return refuse(unix.EPERM), nil
	}
	return refuse(unix.Errno(*errno)), nil
}
