# Comes before each script. The job fails if any check did.
failed=0
trap '[ $? = 0 ] && exit $failed' EXIT

# want STATUS PATTERN COMMAND... checks the status, and stdout with stderr.
want() {
	local status="$1" pattern="$2" code
	shift 2
	got=$("$@" 2>&1) && code=0 || code=$?
	case $code:$got in
	$status:$pattern) ;;
	*) failed=1 && printf 'FAIL: %s\n  got: %s: %s\n  want: %s: %s\n' "$*" $code "$got" "$status" "$pattern" ;;
	esac
}

eventually() {
	local tries=0
	until "$@" 2>/dev/null; do
		[ $((tries += 1)) -lt 600 ] || { echo "FAIL: never: $*" && exit 1; }
		sleep 0.05
	done
}

# ended PID holds for a zombie too.
ended() { ! grep -q '^State:.[^Z]' "/proc/$1/status"; }

# A file of the job's own that no run is granted, and a directory that one is.
outside=$PWD/outside
echo secret >outside
mkdir work
cd work
set -e
