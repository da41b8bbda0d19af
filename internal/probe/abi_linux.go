//go:build !abicap

package probe

func capABI(abi int) int { return abi }
