// Package macos tests the macOS launcher from outside. On a Mac it runs under the
// real sandbox-exec. On Linux it is built with the tag seatbelt and runs under a
// stand-in, which shows what is launched and how it ends, but confines nothing.
package macos
