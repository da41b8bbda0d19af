# Roots laid out as other distributions are, from the host's C libraries.
cat >show.c <<'END'
#include <stdio.h>
#include <unistd.h>
/* Prints a file; or with more arguments, runs the first on the rest. */
int main(int argc, char **argv) {
	char line[99];
	FILE *file = argc > 2 && execv(argv[1], argv + 1) ? NULL : fopen(argv[1], "r");
	if (!file) return perror(argv[1]), 1;
	return puts(fgets(line, sizeof line, file)) < 0;
}
END
libc=$(gcc -print-file-name=libc.so.6)
loader=$(ldd "$libc" | sed -n 's|^.\(/[^ ]*\).*|\1|p')
store=/nix/store/00000000000000000000000000000000
gcc -c show.c
gcc -o glibc show.o
gcc -o nix show.o -Wl,--dynamic-linker=$store-glibc/lib/ld.so,-rpath,$store-glibc/lib
musl-gcc -o musl show.o

put() { install -D "$1" "$root$2"; }
text() { mkdir -p "$root${1%/*}" && printf "$2" >"$root$1"; }
link() { mkdir -p "$root${1%/*}" && ln -s "$2" "$root$1"; }
new_root() {
	root=$PWD/$1.root
	put "$(command -v gosandbox)" /opt/gosandbox
	text /work/own own
	text /home/secret secret
	mkdir "$root/proc" "$root/dev" && mkdir -m 1777 "$root/tmp"
	mount -t proc proc "$root/proc"
	mount --rbind /dev "$root/dev"
}
inside() { chroot --userspec=1000:1000 "$root" "$@"; }
run() { inside /opt/gosandbox run -C /work -- "$@"; }

# works PROGRAM [FILE] also starts it from a copy, since the command alone is always granted.
works() {
	put "$root${2:-$1}" /work/first
	want 0 own run /work/first "$1" own
	want 0 secret inside "$1" /home/secret
	want 1 '*Permission denied' run "$1" /home/secret
}

# Neither of these has an /etc.
new_root split
put "$loader" "$loader"
put "$libc" /lib/libc.so.6
put glibc /bin/show
put glibc /usr/bin/show
works /bin/show
works /usr/bin/show

new_root alpine
put /lib/ld-musl-*.so.1 /lib/ld-musl-*.so.1
put musl /bin/show
works /bin/show

new_root nixos
put "$loader" $store-glibc/lib/ld.so
put "$libc" $store-glibc/lib/libc.so.6
put nix $store-show/bin/show
link /run/current-system/sw $store-show
text $store-etc/ssl/certs/ca-bundle.crt public
link /etc/static $store-etc
link /etc/ssl/certs/ca-bundle.crt /etc/static/ssl/certs/ca-bundle.crt
works /run/current-system/sw/bin/show $store-show/bin/show
want 0 public run /run/current-system/sw/bin/show /etc/ssl/certs/ca-bundle.crt

new_root fedora
for dir in bin lib lib64; do link /$dir usr/$dir; done
put "$loader" "/usr$loader"
put "$libc" /usr/lib/libc.so.6
put glibc /usr/bin/show
bundle=/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
text $bundle public
text /etc/pki/tls/private/localhost.key private
link /etc/pki/tls/cert.pem $bundle
link /etc/pki/tls/certs/ca-bundle.crt $bundle
link /etc/ssl/certs ../pki/tls/certs
link /etc/resolv.conf ../run/missing
works /bin/show
for path in /etc/pki/tls/cert.pem /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/certs/ca-bundle.crt; do
	want 0 public run /bin/show $path
done
want 0 private inside /bin/show /etc/pki/tls/private/localhost.key
want 1 '*Permission denied' run /bin/show /etc/pki/tls/private/localhost.key
