# Read by nfpm in the tree that packaging/pack was given.
name: gosandbox
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: utils
priority: optional
# A .deb must have this field.
maintainer: gosandbox <gosandbox@example.com>
description: |
  Run a command in a sandbox
  Confines a command's files, network, processes and resources with Landlock
  and seccomp. It needs no privileges and no daemon, and Linux 5.19 or later.
rpm:
  buildhost: localhost
contents:
  - {src: bin/gosandbox, dst: /usr/bin/gosandbox}
  - {src: share/man/man1/gosandbox.1.gz, dst: /usr/share/man/man1/}
  - {src: share/man/man5/gosandbox-profile.5.gz, dst: /usr/share/man/man5/}
  - {src: share/bash-completion/completions/gosandbox, dst: /usr/share/bash-completion/completions/}
  - {src: share/fish/vendor_completions.d/gosandbox.fish, dst: /usr/share/fish/vendor_completions.d/}
  - {src: share/zsh/site-functions/_gosandbox, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: share/zsh/site-functions/_gosandbox, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: share/doc/gosandbox, dst: /usr/share/doc/gosandbox, type: tree}
