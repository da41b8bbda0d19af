//go:build soak

package calls

func init() { joins = 1000 }
