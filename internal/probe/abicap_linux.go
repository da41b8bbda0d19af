//go:build abicap

package probe

import (
	"os"
	"strconv"
)

// testABI is read before the environment is wiped.
var testABI, _ = strconv.Atoi(os.Getenv("GOSANDBOX_TEST_ABI"))

// capABI lets tests take an older kernel's paths. No release has it.
func capABI(abi int) int {
	if testABI > 0 {
		return min(abi, testABI)
	}
	return abi
}
