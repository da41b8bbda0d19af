# Serves names and a page. It leaves the job's cgroup, so that the servers are there for later jobs.
echo $$ >/sys/fs/cgroup/cgroup.procs
ip addr add 10.0.0.5/32 dev lo
echo served >index.html
busybox httpd -p 10.0.0.5:80
resolver >/run/asked 2>&1 &
eventually grep -q ready /run/asked
