// Package profiles holds the built-in profiles.
package profiles

import "embed"

// Files has one NAME.toml for each profile.
//
//go:embed *.toml
var Files embed.FS
