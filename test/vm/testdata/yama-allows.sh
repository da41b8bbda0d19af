touch own
want 0 '*yama-scope *2*this run would start' gosandbox probe
want 0 600 gosandbox run -- sh -c 'chmod 600 own; stat -c %a own'
want 0 640 gosandbox run -- gosandbox run -- sh -c 'chmod 640 own; stat -c %a own'
want 1 '*Permission denied' gosandbox run -- chmod 600 "$outside"
