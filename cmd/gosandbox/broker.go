package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"gosandbox/internal/egress"
	"gosandbox/internal/launch"
	"gosandbox/internal/spec"
)

// broker serves until it is told to stop. SIGHUP reads its profiles again.
func broker(args []string, c spec.Caller) (launch.Result, error) {
	s, err := spec.Parse(spec.ModeBroker, args, c)
	if err != nil {
		return launch.Result{}, err
	}
	server := &egress.Server{UIDs: s.Sub.AllowUIDs, Log: os.Stderr, Adopt: launch.Adopt}
	if s.Sub.Log != "" {
		if server.Log, err = os.OpenFile(s.Sub.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return launch.Result{}, fmt.Errorf("--log: %w", err)
		}
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, unix.SIGHUP, unix.SIGTERM, unix.SIGINT)
	server.SetRules(s.Network)
	if err := server.Listen(s.Sub.Socket); err != nil {
		return launch.Result{}, err
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve() }()
	for {
		select {
		case err := <-failed:
			return launch.Result{}, errors.Join(err, server.Close())
		case sig := <-signals:
			if sig != unix.SIGHUP {
				return launch.Result{}, server.Close()
			}
			if s, err := spec.Parse(spec.ModeBroker, args, c); err == nil {
				server.SetRules(s.Network)
			} else {
				complain(fmt.Errorf("keeping the old rules: %w", err))
			}
		}
	}
}
