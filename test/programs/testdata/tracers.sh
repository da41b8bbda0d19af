strace -f -o trace sh -c 'cat /dev/null; true'
grep -q '"/dev/null"' trace

echo 'void *malloc(unsigned long); int main(int n, char **v) { while (--n) malloc(77); }' >leak.c
gcc -w -fsanitize=leak -o leak leak.c
./leak
if ./leak one two three 2>report; then exit 1; fi
grep -q 'detected memory leaks' report
echo done
