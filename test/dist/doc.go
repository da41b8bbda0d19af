// Package dist tests the packages and the ways to install, from a clone of HEAD.
// It needs the build tag dist: run make test-dist.
package dist
