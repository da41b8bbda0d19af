open='signal=ok entry=ok untraced=ESRCH seccomp=ok with-exec=ok '
judged='signal=ok entry=EPERM untraced=ESRCH seccomp=EPERM with-exec=ok '
refused='signal=EPERM entry=EPERM untraced=EPERM seccomp=EPERM with-exec=ok '
[ "$(uname -m)" = aarch64 ] || judged=$open refused=$open
want 0 "$open" tracer
want 0 "$judged" gosandbox run -- tracer
want 0 "$judged" gosandbox run --waive processes -- tracer
want 0 "$judged" gosandbox run --ro "$(command -v tracer)" -- gosandbox run -- tracer
want 0 "$refused" gosandbox run --exec --waive processes -- tracer
