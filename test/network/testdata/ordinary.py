# What a TCP socket does, confined or not. P is a web server, and nothing is on CLOSED.
s = dial("127.0.0.1", P)
same(s.getpeername(), ("127.0.0.1", P))
same(os.get_blocking(s.fileno()), True)
fails(EISCONN, s.connect, ("127.0.0.1", P))
fails(EINVAL, s.listen)
same(get(s), "127.0.0.1")

# A failed socket can be tried again.
s = socket()
fails(ECONNREFUSED, s.connect, ("127.0.0.1", CLOSED))
s.connect(("127.0.0.1", P))

# Options and registrations are the caller's, and so is a copy of the descriptor.
for port, error in (P, 0), (CLOSED, ECONNREFUSED):
    s = socket(type=SOCK_STREAM | SOCK_NONBLOCK)
    options = (IPPROTO_TCP, TCP_NODELAY), (SOL_SOCKET, SO_KEEPALIVE), (IPPROTO_TCP, TCP_KEEPIDLE), (IPPROTO_IP, IP_TTL)
    for option in options:
        s.setsockopt(*option, 1)
    poller, copy = select.epoll(), s.dup()
    poller.register(s, select.EPOLLOUT)
    fails(EINPROGRESS, s.connect, ("127.0.0.1", port))
    same([fd for fd, _ in poller.poll()], [s.fileno()])
    same(copy.getsockopt(SOL_SOCKET, SO_ERROR), error)
    same([s.getsockopt(*option) for option in options], [1] * 4)
    same((os.get_blocking(s.fileno()), s.get_inheritable()), (False, False))

s, to = socket(), sockaddr("127.0.0.1", P)
fails(EBADF, libc, "connect", 999, to, 16)
fails(ENOTSOCK, libc, "connect", os.pipe()[0], to, 16)
fails(EFAULT, libc, "connect", s.fileno(), None, 16)
fails(EINVAL, libc, "connect", s.fileno(), to, 8)
fails(EINVAL, libc, "connect", s.fileno(), to, 4096)
fails(EAFNOSUPPORT, libc, "connect", s.fileno(), struct.pack("=H", AF_INET6) + bytes(26), 28)

# A close is seen by the other end.
l, port = listener()
for blocking in True, False:
    s = socket()
    s.setblocking(blocking)
    s.connect_ex(("127.0.0.1", port))
    peer, _ = l.accept()
    s.close()
    same(peer.recv(1), b"")
