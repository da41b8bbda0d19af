//go:build soak

package soak

func init() { counts = scale{launches: 10000, kills: 300, chases: 30, signals: 60, rounds: 150} }
