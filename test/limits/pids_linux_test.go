package limits

import "testing"

func TestPids(t *testing.T) {
	eachForm(t, func(f form) {
		f.Write("forks", "for i in $(seq $1); do sleep $2 & done; wait")
		f.run("--pids 20", "sh forks 5 0.1").Want(0, "")
		f.stopped("pids", f.run("--pids 20", "sh forks 50 20"))
	})
}
