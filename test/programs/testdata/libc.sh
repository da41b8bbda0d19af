for cc in gcc musl-gcc; do
	$cc -o libc libc.c
	./libc
done
echo done
