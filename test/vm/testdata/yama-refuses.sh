cause="*kernel.yama.ptrace_scope is $(cat /proc/sys/kernel/yama/ptrace_scope)*"
want 125 "$cause" gosandbox call-hold -- touch ran
want 125 "$cause" gosandbox run -- touch ran
advice=$(echo "$got" | sed -n 's/.*\(gosandbox run .*\) -- COMMAND.*/\1/p')
want 125 "$cause$advice -- COMMAND*--waive metadata*" gosandbox probe
want 0 '' ls

want 1 'in?*Permission denied' $advice -- sh -c 'echo in >own && cat own ../outside'
want 1 '*chmod*' $advice -- chmod 600 own
want 0 '' $advice --waive metadata -- chmod 600 own
want 0 '*this run would start' gosandbox probe ${advice#gosandbox run}
