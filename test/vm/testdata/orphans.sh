# Under Yama only an ancestor may read a process, and an orphan has lost its own.
cat >orphan <<'END'
#!/bin/sh
while grep -q "^PPid:.$1\$" /proc/$$/status; do sleep 0.05; done
touch own && chmod 640 own && stat -c %a own
chmod 640 ../outside 2>&1
sleep 60 &
kill $! && echo signalled
END
cat >abandon <<'END'
#!/bin/sh
sh -c '$0 ./orphan $$ &' "$1" | cat
END
chmod +x orphan abandon
answered='640?*Permission denied?signalled'

want 0 "$answered" gosandbox run -- ./abandon env
want 0 "$answered" gosandbox run -- ./abandon setsid
want 0 "$answered" gosandbox run -- gosandbox call-join -- ./abandon env
want 0 "$answered" gosandbox call-hold -- gosandbox call-join -- ./abandon env

# With no driver, the joiner does not descend from the holder.
mkfifo hold
gosandbox call-hold <hold >handle &
exec 3>hold
eventually test -s handle
want 0 "$answered" gosandbox call-join --call "$(cat handle)" -- ./abandon env
exec 3>&-
wait $!
