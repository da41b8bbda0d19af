// Package soak launches commands in bulk, and under faults. Whatever happens, no
// command runs unconfined, nothing hangs, no process survives, a failure is 125
// with a message, and what is left on disk is swept by a later run.
//
// The counts are small unless the build tag soak is set, as by make soak.
// GOSANDBOX_TEST_SEED picks other random moments.
package soak
