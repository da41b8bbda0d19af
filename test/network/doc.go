// Package network holds the black-box tests of the guarantees network and
// sockets. They run in a network namespace that has no link to the outside.
package network
