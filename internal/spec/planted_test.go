package spec

import "testing"

func TestPlantedRuleDoesNotHideAPlantedLink(t *testing.T) {
	f := newFixture(t, "proj/.git/", "proj/.envrc->.", "proj/.env->.git", "proj/.git/commondir->@/out", "proj/self->.", "proj/build->@/out")
	for _, flags := range []string{"-p agent", "--ro self --rw build", "--ro . --rw build"} {
		_, err := f.try(flags)
		f.refused(flags, err, "may have planted it")
	}
	f.access(f.parse("--ro . --rw @/out"), "ro:proj rw:out")
}

func TestPlantedLinkIntoATmpfs(t *testing.T) {
	f := newFixture(t, "proj/hidden/x/", "proj/docs->hidden/x", "proj/alias->hidden")
	for _, flags := range []string{"--tmpfs hidden --ro docs", "--tmpfs alias --rw docs"} {
		_, err := f.try(flags)
		f.refused(flags, err, "into the protected")
	}
	f.access(f.parse("--tmpfs hidden --ro hidden/x"), "ro:proj/hidden/x")
}

func TestPlantedNameOpensOnlyACompiledProgram(t *testing.T) {
	f := newFixture(t, "out/script*=#!/bin/sh\nTOKEN=1\n", "out/vm*=\x7fELF\x00", "bin/own*=#!@/out/script\n",
		"proj/direct*=#!@/out/script\n", "proj/split*=#!/usr/bin/env -Scat @/out/script\n", "proj/link->@/out/script",
		"proj/compiled*=#!@/proj/vm\n", "proj/vm->@/out/vm")
	for line, access := range map[string]string{
		"./direct":                "deny:out/script",
		"./split":                 "deny:out/script",
		"./link":                  "deny:out/script",
		"--ro . ./link":           "deny:out/script",
		"--deny @/out ./compiled": "deny:out/vm",
		"./compiled":              "ro:out/vm",
		"own":                     "ro:out/script",
		"env @/out/script":        "ro:out/script",
	} {
		t.Log(line)
		f.access(f.parse(line), access)
	}
}

func TestGitFileStaysProtectedWhenItsPointerIsBroken(t *testing.T) {
	f := newFixture(t, "proj/.git=gitdir: @/out/.git/worktrees/w\n", "out/.git/worktrees/w/gitdir=spoilt\n")
	f.access(f.parse("-p agent"), "rw:proj ro:proj/.git deny:out/.git")
}
