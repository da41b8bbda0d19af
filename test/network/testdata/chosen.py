# Two threads wait for a datagram, and a signal for the process is given to the
# second: kill prefers the thread whose id it is called with.
import ctypes, signal, threading

handled, wakeup = os.pipe2(0)
os.set_blocking(wakeup, False)
signal.set_wakeup_fd(wakeup)
signal.signal(signal.SIGUSR1, lambda *_: None)

def receive(s):
    try:
        return libc("recvfrom", s.fileno(), ctypes.create_string_buffer(8), 8, 0,
                    ctypes.create_string_buffer(16), ctypes.byref(ctypes.c_int(16)))
    except OSError as e:
        return errorcode.get(e.errno, e.errno)

def outcomes():
    first, second, results = udp(), udp(), []
    chosen = threading.Thread(target=lambda: results.append(receive(second)))
    def interrupt():
        while not select.select([handled], [], [], 0.2)[0]:
            os.kill(chosen.native_id, signal.SIGUSR1)
        os.read(handled, 99)
        time.sleep(0.1)
        for s in first, second:
            s.sendto(b"x", ("127.0.0.1", ECHO))
    chosen.start()
    threading.Thread(target=interrupt).start()
    result = receive(first)
    chosen.join()
    return result, *results

same(outcomes(), (1, "EINTR"))
signal.siginterrupt(signal.SIGUSR1, False)  # SA_RESTART
same(outcomes(), (1, 1))
