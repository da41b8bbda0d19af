# Connects that stay under way, because the listener's queue is full.
import signal, threading

l, port = listener(backlog=0)
first = dial("127.0.0.1", port)
select.select([l], [], [])
to = sockaddr("127.0.0.1", port)

def connect(s):
    libc("connect", s.fileno(), to, 16)

def interrupt_once_connecting(s, then=lambda: None):
    def interrupt():
        while s.getsockopt(IPPROTO_TCP, TCP_INFO, 1) != b"\2":  # SYN_SENT
            time.sleep(0.002)
        os.kill(os.getpid(), signal.SIGUSR1)
        os.read(handled, 1)
        then()
    threading.Thread(target=interrupt, daemon=True).start()

handled, wakeup = os.pipe2(0)
os.set_blocking(wakeup, False)
signal.set_wakeup_fd(wakeup)
signal.signal(signal.SIGUSR1, lambda *_: None)

def abandon(s):
    s.shutdown(SHUT_RDWR)
    s.close()

s = socket()
s.setsockopt(SOL_SOCKET, SO_SNDTIMEO, seconds(0.03))
fails(EINPROGRESS, connect, s)
fails(EALREADY, connect, s)
s.setblocking(False)
fails(EALREADY, connect, s)
abandon(s)

s = socket()
interrupt_once_connecting(s)
fails(EINTR, connect, s)
abandon(s)

# With SA_RESTART the handler runs and the call goes on. Meanwhile others are answered.
def make_room():
    other, port = listener()
    dial("127.0.0.1", port)
    os.chmod(".", 0o755)
    l.accept()

signal.siginterrupt(signal.SIGUSR1, False)
s = socket()
interrupt_once_connecting(s, make_room)
connect(s)
peer, _ = l.accept()
same(peer.getpeername(), s.getsockname())
s.close()
same(peer.recv(1), b"")
