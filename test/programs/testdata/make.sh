echo 'int answer(void) { return 42; }' >a.c
echo 'int answer(void); int main(void) { return answer() != 42; }' >b.c
printf 'app: a.o b.o\n\tgcc -o $@ $^\n\techo linked\n' >Makefile
[ "$(make -s -j2 -O)" = linked ]
./app

printf 'rule copy\n  command = cp $in $out\nbuild one: copy app\nbuild two: copy one\n' >build.ninja
ninja >/dev/null
./two
echo done
