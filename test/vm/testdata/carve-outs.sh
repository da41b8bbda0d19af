mkdir fixed cache
echo text | tee .env fixed/file >cache/file
want 0 text gosandbox run -- cat .env
want 1 '*Permission denied' gosandbox run --deny .env -- cat .env
want 0 text gosandbox run --ro fixed -- sh -c 'touch new && cat fixed/file'
want 1 '*Read-only*' gosandbox run --ro fixed -- rm fixed/file
want 0 600 gosandbox run --tmpfs cache -- sh -c 'touch cache/new && chmod 600 cache/new && stat -c %a cache/*'
want 0 file ls cache
