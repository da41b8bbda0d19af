mkdir -p tree/sub/empty
echo a >tree/a
echo b >tree/sub/b
ln tree/a tree/hard
ln -s a tree/soft
ln -s /nowhere tree/dangling
mkfifo tree/fifo
chmod 751 tree/a
chmod 400 tree/sub/b
chmod 2750 tree/sub/empty
if [ $EUID = 0 ]; then
	chown -h 1234:5678 tree/a tree/soft tree/sub
fi
find tree -exec touch -h -d @1000000 {} +
list() { (cd "$1" && find . -printf '%p %y %m %U:%G %T@ %n %l\n' | sort); }

mkdir untarred
tar -C tree -c . | tar -C untarred -xp
cp -a tree copied
rsync -aH tree/ synced
for copy in untarred copied synced; do
	diff <(list tree) <(list $copy)
done
[ $EUID != 0 ] || [ "$(stat -c %u:%g untarred/a)" = 1234:5678 ]
echo done
