// Package explain tests --explain and learn from outside.
package explain
