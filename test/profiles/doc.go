// Package profiles runs real toolchains under the built-in profiles.
//
// Every home directory is a fixture, stocked with fake credentials. The tests
// that need a cold cache filled are behind the build tag toolchains.
package profiles
