# Uncached 9p forgets an inode that nobody holds, and Landlock's rule with it.
share=$(mktemp -d /mnt/9p/XXXXXX)
mkdir "$share/work" "$share/data"
echo text | tee "$share/data/file" "$share/single" >"$share/other"
printf '#!/bin/sh\necho ran\n' >"$share/work/script"
chmod +x "$share/work/script"
cd "$share/work"

use='mkdir -p a/b && echo new >a/b/c && mv a/b/c a/d && chmod 600 a/d && stat -c %a a/d && rm -r a'
want 0 600 gosandbox run -- sh -c "$use"
want 0 600 gosandbox run -- gosandbox run -- sh -c "$use"
want 0 600 gosandbox call-hold -- gosandbox call-join -- sh -c "$use"
want 0 ran gosandbox run -- ./script
want 0 'text?text' gosandbox run --ro ../data --ro ../single -- cat ../data/file ../single
want 0 text gosandbox run --ro .. -- gosandbox run --ro ../data -- cat ../data/file
want 0 text gosandbox call-hold --ro .. -- gosandbox call-join --ro ../data -- cat ../data/file
want 1 '*Permission denied' gosandbox run --ro ../data -- cat ../other
# Under --exec nobody is left to hold anything but the working directory.
want 0 ran gosandbox run --exec -- ./script
want 1 '*/data* is on 9p*leave out --exec*Permission denied' gosandbox run --exec --ro ../data -- cat ../data/file
want 1 '*Permission denied' gosandbox run --ro ../data -- chmod 600 ../data/file
want 0 ran gosandbox run --deny script -- sh -c 'touch new && ! cat script 2>&- && echo ran'
