package conform

// registers is empty: on amd64 the filter sees whatever a tracer has changed.
func registers() []attempt { return nil }
