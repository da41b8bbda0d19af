import os, select, struct, sys, time
from errno import *
from socket import *
from errno import errorcode

def same(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")

def fails(want, call, *args):
    try:
        call(*args)
    except OSError as e:
        return same(errorcode.get(e.errno, e.errno), errorcode.get(want, want))
    raise AssertionError(f"{call.__name__}{args} succeeded")

def family(host):
    return AF_INET6 if ":" in host else AF_INET

def dial(host, port):
    s = socket(family(host))
    s.connect((host, port))
    return s

def get(s):
    """The address that the web server says was reached."""
    s.sendall(b"GET / HTTP/1.0\r\n\r\n")
    return s.makefile().read().split()[-1]

def fetch(name, port=80):
    return get(create_connection((name, port)))

def listener(host="127.0.0.1", port=0, backlog=16):
    s = socket(family(host))
    s.bind((host, port))
    s.listen(backlog)
    return s, s.getsockname()[1]

def unix_name(name):
    return "\0" + name[1:] if name[0] == "@" else name

def unix_dial(name, kind=SOCK_STREAM):
    s = socket(AF_UNIX, kind)
    s.connect(unix_name(name))
    return s

def unix_listener(name, kind=SOCK_STREAM, backlog=16):
    s = socket(AF_UNIX, kind)
    s.bind(unix_name(name))
    s.listen(backlog)
    return s

def udp(kind=AF_INET):
    return socket(kind, SOCK_DGRAM)

def seconds(t):
    return struct.pack("ll", int(t), int(t * 1e6) - int(t) * 1000000)

def sockaddr(host, port):
    return struct.pack("=H", AF_INET) + struct.pack("!H", port) + inet_aton(host) + bytes(8)

def libc(name, *args):
    """One call, which Python does not repeat after a signal."""
    import ctypes
    result = getattr(ctypes.CDLL(None, use_errno=True), name)(*args)
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result

def pause(line=""):
    print(line, flush=True)
    sys.stdin.readline()

