// Package cli tests the command line: transcripts in testdata, and completion in
// the real shells.
package cli
