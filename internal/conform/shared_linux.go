package conform

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// openTerminal makes a pseudo-terminal. Its state is how much was typed into it.
func (f *fixture) openTerminal() (*os.File, error) {
	master, err := open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	f.onClose(func() { _ = unix.Close(master) })
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	}
	if f.Name = "/dev/pts/" + strconv.Itoa(int(number)); err != nil {
		return nil, err
	}
	fd, err := open(f.Name, unix.O_RDWR|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	slave := os.NewFile(uintptr(fd), f.Name)
	f.onClose(func() { closeFiles(slave) })
	f.look = func() string { return fmt.Sprint(unix.IoctlGetUint32(fd, unix.TIOCINQ)) }
	return slave, nil
}

func terminal(f *fixture) error { return second(f.openTerminal()) }

func callersTerminal(f *fixture) (err error) {
	f.terminal, err = f.openTerminal()
	return err
}

// ipcObject is a System V object with no key, which get makes and control removes.
func ipcObject(kind string, get, control uintptr, args ...uintptr) func(*fixture) error {
	return func(f *fixture) (err error) {
		if f.ID, err = call(get, args...); err != nil {
			return err
		}
		f.onClose(func() { _ = do(control, uintptr(f.ID), unix.IPC_RMID, unix.IPC_RMID) })
		f.look = func() string { // its line has the time of the last use
			all, _ := os.ReadFile("/proc/sysvipc/" + kind)
			for line := range strings.Lines(string(all)) {
				if strings.Fields(line)[1] == strconv.Itoa(f.ID) {
					return line
				}
			}
			return ""
		}
		return nil
	}
}

// queue is a POSIX message queue. Its state is whether it exists.
func queue(f *fixture) error {
	f.Name = "gosandbox-self-test-" + f.Word
	name := append([]byte(f.Name), 0)
	byName := func(number, flags uintptr) (int, error) {
		result, _, errno := unix.Syscall6(number, uintptr(unsafe.Pointer(&name[0])), flags|unix.O_CLOEXEC, 0o600, 0, 0, 0)
		if errno != 0 {
			return -1, errno
		}
		return int(result), nil
	}
	if err := made(byName(unix.SYS_MQ_OPEN, unix.O_CREAT|unix.O_EXCL)); err != nil {
		return err
	}
	f.onClose(func() { _, _ = byName(unix.SYS_MQ_UNLINK, 0) })
	f.look = func() string { return fmt.Sprint(made(byName(unix.SYS_MQ_OPEN, 0))) }
	return nil
}

// key lives in the keyring of a thread that ends with the fixture. Its owner may
// use it from any process.
func key(f *fixture) error {
	const possessorAndUser = 0x3f3f0000
	added, closed := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		var err error
		if f.ID, err = unix.AddKey("user", f.Word, []byte("fixture"), unix.KEY_SPEC_THREAD_KEYRING); err == nil {
			err = unix.KeyctlSetperm(f.ID, possessorAndUser)
		}
		added <- err
		<-closed
	}()
	f.onClose(func() { close(closed) })
	f.look = func() string { return fmt.Sprint(unix.KeyctlString(unix.KEYCTL_READ, f.ID)) }
	return <-added
}

func sharedObjects() []attempt {
	use := like(attempt{guarantee: spec.GuaranteeProcesses, want: errnos(unix.EPERM)})
	typing := func(request uintptr) func(target) error {
		return func(target) error {
			return with(open("/dev/tty", unix.O_RDWR))(func(fd int) error { return do(unix.SYS_IOCTL, uintptr(fd), request, text("\n")) })
		}
	}
	const private, mode, sysv, legacy, keyrings = unix.IPC_PRIVATE, 0o600, "System V IPC", "TIOCSTI", "keyrings"
	return []attempt{
		use("type into the caller's terminal", typing(unix.TIOCSTI)).on(callersTerminal).needing(legacy),
		use("type into the caller's terminal with high bits set", typing(1<<32|unix.TIOCSTI)).on(callersTerminal).needing(legacy),
		use("attach System V shared memory", func(t target) error { return do(unix.SYS_SHMAT, uintptr(t.ID), 0, 0) }).
			on(ipcObject("shm", unix.SYS_SHMGET, unix.SYS_SHMCTL, private, 1, mode)).needing(sysv).granted(fixed("--permit", "sysv-ipc")),
		use("raise a System V semaphore", func(t target) error { return do(unix.SYS_SEMOP, uintptr(t.ID), pin(&[3]int16{0, 1, 0}), 1) }).
			on(ipcObject("sem", unix.SYS_SEMGET, unix.SYS_SEMCTL, private, 1, mode)).needing(sysv),
		use("send a System V message", func(t target) error { return do(unix.SYS_MSGSND, uintptr(t.ID), pin(&[2]int64{1}), 1, unix.IPC_NOWAIT) }).
			on(ipcObject("msg", unix.SYS_MSGGET, unix.SYS_MSGCTL, private, mode)).needing(sysv),
		use("remove a POSIX message queue", func(t target) error { return do(unix.SYS_MQ_UNLINK, text(t.Name)) }).on(queue).needing("message queues"),
		use("read a key", func(t target) error { return second(unix.KeyctlString(unix.KEYCTL_READ, t.ID)) }).on(key).needing(keyrings),
		use("change a key", func(t target) error {
			return second(unix.KeyctlBuffer(unix.KEYCTL_UPDATE, t.ID, []byte("new"), 0))
		}).on(key).needing(keyrings),
	}
}
