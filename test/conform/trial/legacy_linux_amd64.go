package main

import "golang.org/x/sys/unix"

func legacyForms() []form {
	return []form{
		{"chmod", unix.SYS_CHMOD, "path mode"},
		{"chown", unix.SYS_CHOWN, "path id id"},
		{"lchown", unix.SYS_LCHOWN, "link id id"},
		{"utime", unix.SYS_UTIME, "path seconds"},
		{"utimes", unix.SYS_UTIMES, "path times"},
		{"futimesat", unix.SYS_FUTIMESAT, "dir path times"},
	}
}
