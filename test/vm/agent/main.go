//go:build vm && linux

// The agent is the guest's first process: it runs the jobs and powers off.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/test/vm/job"
)

const (
	userID      = 1000
	mostOutput  = 1 << 20
	controllers = "+memory +pids +cpu"
)

func main() {
	if os.Getpid() != 1 {
		log.Fatal("the agent runs only as a guest's init")
	}
	if err := runAll(); err != nil {
		log.Print(err)
	}
	log.Fatal(unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF))
}

func runAll() error {
	list, err := os.ReadFile(job.List)
	if err != nil {
		return err
	}
	var jobs []job.Job
	if err := json.Unmarshal(list, &jobs); err != nil {
		return err
	}
	disk, err := os.OpenFile(job.Results, os.O_WRONLY|os.O_SYNC, 0)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		result, err := run(j, "job-"+strconv.Itoa(i))
		if err == nil {
			err = json.NewEncoder(disk).Encode(result)
		}
		if err != nil {
			return fmt.Errorf("job %s: %w", j.Name, err)
		}
	}
	return nil
}

func run(j job.Job, id string) (job.Result, error) {
	uid, user, home := userID, "user", "/home/user"
	if j.Root {
		uid, user, home = 0, "root", "/root"
	}
	dir, cgroup, outputPath := "/srv/"+id, "/sys/fs/cgroup/"+id, job.Dir+"/"+id+".out"
	env := []string{"PATH=" + job.Bin + ":/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "USER=" + user, "HOME=" + home}
	err := errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, uid, uid), os.MkdirAll(cgroup+"/shell", 0o755))
	if j.Delegated {
		env = append(env, "CGROUP="+cgroup)
		err = errors.Join(err, delegate(cgroup, uid))
	}
	leaf, leafErr := os.Open(cgroup + "/shell")
	input, inputErr := os.Open(os.DevNull)
	output, outputErr := os.OpenFile(outputPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err := errors.Join(err, leafErr, inputErr, outputErr, os.Chown(outputPath, uid, uid)); err != nil {
		return job.Result{}, err
	}

	start := time.Now()
	pid, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", j.Script}, &syscall.ProcAttr{
		Dir: dir, Env: env, Files: []uintptr{input.Fd(), output.Fd(), output.Fd()},
		Sys: &syscall.SysProcAttr{
			Setsid: true, UseCgroupFD: true, CgroupFD: int(leaf.Fd()),
			Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)},
		},
	})
	if err != nil {
		return job.Result{}, err
	}
	kill := func() error { return os.WriteFile(cgroup+"/cgroup.kill", []byte("1"), 0) }
	timer := time.AfterFunc(cmp.Or(j.Timeout, job.DefaultTimeout), func() { log.Println("timeout:", j.Name, kill()) })
	status, err := reapUntil(pid)
	result := job.Result{Name: j.Name, Status: status, TimedOut: !timer.Stop(), Elapsed: time.Since(start)}
	text, readErr := os.ReadFile(outputPath)
	result.Output = string(text[max(len(text)-mostOutput, 0):])
	return result, errors.Join(err, readErr, kill(), leaf.Close(), input.Close(), output.Close())
}

// delegate hands a cgroup over as systemd does.
func delegate(cgroup string, uid int) error {
	err := errors.Join(
		os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte(controllers), 0),
		os.WriteFile(cgroup+"/cgroup.subtree_control", []byte(controllers), 0),
		unix.Setxattr(cgroup, "trusted.delegate", []byte("1"), 0),
	)
	for _, dir := range []string{cgroup, cgroup + "/shell"} {
		for _, file := range []string{"", "/cgroup.procs", "/cgroup.threads", "/cgroup.subtree_control"} {
			err = errors.Join(err, os.Chown(dir+file, uid, uid))
		}
	}
	return err
}

// reapUntil reaps orphans too, as an init must, and returns the status of pid.
func reapUntil(pid int) (int, error) {
	for {
		var status unix.WaitStatus
		reaped, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, err
		case reaped == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case reaped == pid:
			return status.ExitStatus(), nil
		}
	}
}
