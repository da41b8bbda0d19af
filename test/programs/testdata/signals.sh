status() { "$@" 2>/dev/null && echo 0 || echo $?; }

[ "$(status timeout 0.05 sleep 99)" = 124 ]
[ "$(status sh -c 'sleep 99 & kill -KILL $!; wait $!')" = 137 ]
[ "$(status setsid -w sh -c 'trap "exit 5" USR1; kill -s USR1 -- -$$; exit 1')" = 5 ]
[ "$(status sh -c 'trap "exit 7" USR1; sh -c "kill -USR1 $$"; exit 1')" = 7 ]

set -m # each job gets a group
sleep 99 | sleep 99 &
renice 19 -p $! >/dev/null
prlimit --pid $! --nofile=50
[ "$(prlimit --pid $! --nofile -o SOFT --noheadings --raw)" = 50 ]
exec 2>/dev/null # bash reports the job
kill -KILL %1
wait
echo done
