refusal='*Landlock is built into this kernel but turned off*lsm=*no command line works here*'
for launch in run 'run --exec'; do
	want 125 "$refusal" gosandbox $launch -- touch ran
done
want 125 "$refusal" gosandbox call-hold -- touch ran
want 125 '*files*' gosandbox run --waive files -- touch ran
want 125 "*landlock-abi *0*files *NOT HELD$refusal" gosandbox probe
want 125 '*"ok": false*turned off*' gosandbox probe --json
want 0 '' ls
