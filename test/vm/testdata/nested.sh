touch own
inner='gosandbox run -- gosandbox run'
want 0 600 $inner -- sh -c 'chmod 600 own; stat -c %a own'
want 1 '*Permission denied' $inner --ro . -- chmod 644 own
want 0 secret gosandbox run --ro "$outside" -- gosandbox run --ro "$outside" -- cat "$outside"
want 1 '*Permission denied' gosandbox run --ro "$outside" -- gosandbox run -- cat "$outside"
want 1 '*Permission denied' $inner --ro "$outside" -- cat "$outside"
want 0 '' gosandbox run -- sh -c 'kill -0 $$'
want 1 '*not permitted' gosandbox run -- sh -c 'gosandbox run -- kill -0 $$; exit'
