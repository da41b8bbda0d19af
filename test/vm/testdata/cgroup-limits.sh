cgroups() { find "$CGROUP" -name 'gosandbox-*'; }
hog() { echo "dd if=/dev/urandom of=/dev/null iflag=fullblock count=1 bs=$1 status=none"; }
forks='for i in 1 2 3 4 5 6 7 8; do sleep $0 & done; wait'
want 0 '*/dev/*' cat /proc/swaps

want 0 '' gosandbox run --memory 16M -- $(hog 4M)
want 137 '*limit exceeded: --memory 16M (held by cgroup)*' gosandbox run --memory 16M --status-fd 3 -- $(hog 32M) 3>status
want 0 '*"code":137*"limit":"memory"*"memory_by":"cgroup"*' cat status

want 0 '' gosandbox run --pids 9 -- sh -c "$forks" 0.2
want 137 '*limit exceeded: --pids 5 (held by cgroup)*' gosandbox run --pids 5 -- sh -c "$forks; sleep 60" 60

want 124 '*' gosandbox run --cpus 0.1 --timeout 2 --status-fd 3 -- sh -c 'while :; do :; done' 3>status
want 0 '*"cpu_seconds":0.[1-4]*' cat status
want 0 '' gosandbox run --cpus 0.1 --timeout 60 -- sh -c \
	'until grep -q "^nr_throttled [1-9]" "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/cpu.stat"; do :; done'

# The members of a call share its cgroup, and the driver is not in it.
want 0 '*/shell?*/gosandbox-*' gosandbox call-hold --memory 16M -- sh -c 'cat /proc/self/cgroup; gosandbox call-join -- cat /proc/self/cgroup'
want 137 '*--memory 16M (held by cgroup)*' gosandbox call-hold --memory 16M -- gosandbox call-join -- $(hog 32M)

# An inner run stays in it, whatever it asks for.
outer='gosandbox run --memory 32M -- gosandbox run'
want 0 '*/gosandbox-*' $outer --memory 1G -- cat /proc/self/cgroup
want 137 '*--memory 32M (held by cgroup)*' $outer --memory 1G -- $(hog 48M)
want 125 '*would escape*' $outer --memory 1G --cgroup "$CGROUP" -- true
leave="echo 0 | tee $CGROUP/shell/cgroup.procs"
want 0 0 sh -c "$leave"
want 1 '*Permission denied*' $outer -- sh -c "$leave"
want 0 '' cgroups

# A later run removes what a killed supervisor leaves, and what --exec does.
gosandbox run --memory 16M -- sh -c 'echo $$ >pid; exec sleep 600' &
eventually test -s pid
kill -KILL $!
eventually grep -q 'populated 0' "$(cgroups)/cgroup.events"
want 0 '*/gosandbox-*' gosandbox run --exec --memory 16M --pids 20 -- cat /proc/self/cgroup
want 137 '*' gosandbox run --exec --memory 16M -- $(hog 32M)
want 0 '' gosandbox run --pids 20 -- true
want 0 '' cgroups
