git init -q -b main repo
cd repo
git config user.name Test
git config user.email test@example.com
echo one >file
chmod +x file
git add file
git commit -qm one
git gc -q
git clone -q . ../clone
[ "$(git -C ../clone log --format=%s)" = one ]
[ -x ../clone/file ]
echo done
