file=$(mktemp) dir=$(mktemp -d)
cat >"$file" <<END
#!/bin/sh
echo $((6 * 7))
END
chmod +x "$file"
[ "$("$file")" = 42 ]

mkdir -p "$dir/a" "$dir/b" ~/.config
echo text >"$dir/a/file"
ln "$dir/a/file" "$dir/b/link"
mv "$dir/b/link" here
sed -i s/text/word/ here
touch -d @1000 here
[ "$(stat -c %Y here) $(<here)" = "1000 word" ]
truncate -s 2 here
install -m 640 here installed
[ "$(stat -c '%a %s' installed)" = "640 2" ]

mkfifo fifo
echo piped >fifo &
[ "$(<fifo)" = piped ]
diff <(echo same) <(echo same)
[ "$(head -c 4 /dev/urandom | wc -c)" = 4 ]
chmod 0 "$dir/a" "$dir" # the run must still remove them
echo done
