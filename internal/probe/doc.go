// Package probe finds out what this host offers, and whether that holds a spec.
package probe
