cat >linger <<'END'
#!/bin/sh
$1 sh -c 'trap "" HUP TERM IO; echo $$ >pid; exec sleep 600' >&- 2>&- &
until [ -s pid ]; do sleep 0.05; done
echo $$ >first
exec sleep "$2"
END
chmod +x linger

killed() {
	rm -f pid first
	"$@" 600 &
	eventually test -s first
	want 1 '' ended "$(cat pid)"
	kill -KILL $!
	eventually ended "$(cat pid)"
	eventually ended "$(cat first)"
}
killed gosandbox run -- ./linger env
killed gosandbox run -- ./linger setsid
killed gosandbox run -- gosandbox run -- ./linger setsid
killed gosandbox call-hold -- gosandbox call-join -- ./linger env

rm pid
want 0 '' gosandbox run -- ./linger setsid 0
ended "$(cat pid)" 2>/dev/null
