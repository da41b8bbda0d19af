import errno, socket, sys

server = socket.socket(socket.AF_UNIX)
server.bind("own")
server.listen()
for path in sys.argv[1:]:
    print(errno.errorcode.get(socket.socket(socket.AF_UNIX).connect_ex(path), "ok"))
