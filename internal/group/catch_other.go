//go:build !linux || race

package group

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

var arrivals = make(chan os.Signal, 64)

// catch keeps the signals from now on, for caught.
func catch(signals ...unix.Signal) {
	for _, sig := range signals {
		signal.Notify(arrivals, sig)
	}
}

// caught calls receive with each signal that is caught, for ever.
func caught(receive func(unix.Signal)) {
	for sig := range arrivals {
		receive(sig.(unix.Signal))
	}
}

// calledOff cannot be known, as os/signal keeps no order.
func calledOff() bool { return false }
