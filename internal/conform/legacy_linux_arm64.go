package conform

// legacyCalls is empty: arm64 has only the calls that start at a directory.
func legacyCalls() []attempt { return nil }
