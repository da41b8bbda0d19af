# from CGROUP COMMAND... runs the command as the only new process there.
from() { sh -c 'mkdir -p "$CGROUP/$0" && echo 0 >"$CGROUP/$0/cgroup.procs" && exec "$@"' "$@"; }
probe='gosandbox probe --memory 64M'

want 0 '*limits *held *cgroup*' $probe

# As systemd-run --scope -p Delegate=yes leaves it.
want 0 '*limits *held *cgroup*' from scope $probe
want 0 '*/scope/gosandbox-*' from scope gosandbox run --memory 64M -- cat /proc/self/cgroup
want 0 '' find "$CGROUP/scope" -mindepth 1 -type d

want 0 '*limits *held *watch*does not pass down*systemd-run*' from plain/leaf $probe
want 125 '*--cpus*systemd-run*' from plain/leaf gosandbox run --cpus 1 -- true

mkdir "$CGROUP/named"
want 0 '*/named/gosandbox-*' gosandbox run --memory 64M --cgroup "$CGROUP/named" -- cat /proc/self/cgroup

mkdir "$CGROUP/limited"
echo 512M >"$CGROUP/limited/memory.max"
sleep 600 &
echo $! >"$CGROUP/limited/cgroup.procs"
want 0 '*limits *held *watch*would escape memory.max*' from limited $probe
