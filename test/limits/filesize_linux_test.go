package limits

import "testing"

func TestMaxFileSize(t *testing.T) {
	eachForm(t, func(f form) {
		f.run("--max-file-size 1K", "sh -c 'head -c 1024 /dev/zero >f'").Want(0, "")
		if f.run("--max-file-size 1K", "sh -c 'head -c 1025 /dev/zero >g'").Want(1, "", "File too large"); len(f.Read("g")) != 1024 {
			f.Errorf("the file has %d bytes", len(f.Read("g")))
		}
	})
}
