#!/bin/busybox sh
# Builds the guest's root, then becomes the agent. host_root and yama come from
# the kernel's command line. Any failure ends the guest.
set -eu
/bin/busybox --install -s /bin
mkdir -p /dev /proc /new /lower /scratch
mount -t devtmpfs dev /dev
mount -t proc proc /proc
for module in /modules/*; do insmod "$module"; done

nine=trans=virtio,version=9p2000.L,msize=512000
if [ "$host_root" = true ]; then
	mount -t 9p -o "$nine,ro,cache=loose" root /lower
	mount -t tmpfs -o mode=755 scratch /scratch
	mkdir /scratch/upper /scratch/work
	mount -t overlay -o lowerdir=/lower,upperdir=/scratch/upper,workdir=/scratch/work root /new
else
	mount -t tmpfs -o mode=755 root /new
	mkdir /new/usr /new/etc
	cp -a /bin /new/usr/bin
	ln -s usr/bin /new/bin
fi

cd /new
mkdir -p dev proc sys tmp run srv home opt root mnt/9p
mount -t proc proc proc
mount -t sysfs sys sys
mount -t cgroup2 -o nsdelegate cgroup2 sys/fs/cgroup
mount -t devtmpfs dev dev
mkdir dev/pts dev/shm
mount -t devpts -o gid=5,mode=620 devpts dev/pts
for dir in tmp dev/shm; do mount -t tmpfs -o mode=1777 tmpfs $dir; done
for dir in run srv home; do mount -t tmpfs -o mode=755 tmpfs $dir; done
mount -t 9p -o "$nine" share mnt/9p
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

rm -f etc/passwd etc/group etc/hosts etc/resolv.conf
printf '%s\n' root:x:0:0::/root:/bin/sh user:x:1000:1000::/home/user:/bin/sh nobody:x:65534:65534::/:/bin/false >etc/passwd
printf '%s\n' root:x:0: tty:x:5: user:x:1000: nogroup:x:65534: >etc/group
printf '%s\n' '127.0.0.1 localhost guest' '::1 localhost' >etc/hosts
echo 'nameserver 127.0.0.1' >etc/resolv.conf
mkdir home/user
chown 1000:1000 home/user
cp -a /opt/guest opt/

hostname guest
ip link set lo up
mkswap /dev/vda >/dev/null
swapon /dev/vda
echo "$yama" >/proc/sys/kernel/yama/ptrace_scope
exec switch_root /new /opt/guest/agent
