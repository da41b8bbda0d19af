export SHELL=/bin/sh
[[ $(script -qec tty /dev/null) = /dev/pts/* ]]

tmux() { command tmux -S "$TMPDIR/socket" "$@"; }
tmux new-session -d 'read line; echo "$line on $(tty)" >answer; tmux wait-for -S answered; read line'
tmux send-keys typed Enter
tmux wait-for answered
[[ $(<answer) = "typed on /dev/pts/"* ]]
tmux kill-server
echo done
