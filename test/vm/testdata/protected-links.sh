# Another user's links in a sticky directory are not followed at the end of a path.
mkdir -m 1777 sticky
touch file
ln -s ../file sticky/link
ln -s .. sticky/up
ln -s sticky/link to-link
ln -s sticky/up to-up
chown -h user sticky/link sticky/up
echo 0 >/proc/sys/fs/protected_symlinks
want 0 '' gosandbox run -- touch -c sticky/link
echo 1 >/proc/sys/fs/protected_symlinks
# Unlike chmod, touch does not look at the file first.
for launcher in '' 'gosandbox run --'; do
	want 1 '*Permission denied' $launcher touch -c sticky/link
	want 1 '*Permission denied' $launcher touch -c to-link
	want 0 '' $launcher touch -c sticky/up/file to-up/file
done
