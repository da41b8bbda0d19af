package explain

import (
	"os"
	"testing"

	"gosandbox/test/rig"
)

// nameServer gives every name the address 10.9.9.9, where it greets on port 8000.
// It goes into the background once it listens.
const nameServer = `import os, select, socket
dns, web = socket.socket(type=socket.SOCK_DGRAM), socket.create_server(("10.9.9.9", 8000))
dns.bind(("127.0.0.1", 53))
pid = os.fork()
if pid:
    print(pid)
    raise SystemExit
os.close(1)
while True:
    if web in select.select([dns, web], [], [])[0]:
        with web.accept()[0] as client:
            client.send(b"hello\n")
        continue
    query, asker = dns.recvfrom(512)
    question = query[12:query.index(0, 12) + 5]
    answer = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x0a\x09\x09\x09" * question.endswith(b"\0\1\0\1")
    dns.sendto(query[:2] + b"\x81\x80\0\1\0" + bytes([bool(answer)]) + bytes(4) + question + answer, asker)
`

// withNames runs a bash script in a network that has only nameServer.
func withNames(b *rig.Box, script string) rig.Result {
	b.Helper()
	rig.Need(b, "unshare", "mount", "ip", "python3")
	if b.Sh(`unshare -rnm true`).Status != 0 {
		rig.Lacks(b, "network and mount namespaces")
	}
	b.Write("server.py", nameServer)
	b.Write("resolv.conf", "nameserver 127.0.0.1\nsearch corp.test\n")
	b.Write("world", `#!/bin/bash -e
ip link set lo up; ip address add 10.9.9.9/32 dev lo; mount --bind resolv.conf /etc/resolv.conf
server=$(python3 server.py 2>/dev/null); trap "kill $server" EXIT
`+script)
	return b.Sh(`unshare -rnm ./world`)
}

func TestRefusedLookup(t *testing.T) {
	rig.Need(t, "getent")
	rig.Each(t, func(b *rig.Box) {
		const lookUp = " -- getent ahosts api.example.test"
		r := withNames(b, "gosandbox run --explain"+lookUp).Want(2, "", "lookup api.example.test (getent, ", "add: --allow api.example.test\n")
		silent(b, r, "nscd", "udp://")
		withNames(b, "gosandbox run "+pasted(r)+lookUp+" | cut -d' ' -f1 | uniq").Want(0, "10.9.9.9\n")
	})
}

func TestAddressesGoByTheirNames(t *testing.T) {
	t.Parallel()
	b := rig.New(t, os.Geteuid())
	b.Write("fetch", "#!/bin/bash\ncat </dev/tcp/api.example.test/8000\n")
	withNames(b, `
gosandbox run --explain ./fetch 2>&1 | tail -1
gosandbox run --explain --allow api.example.test ./fetch 2>&1 | tail -1
gosandbox learn -o p.toml ./fetch 2>/dev/null
grep -o '".*"' p.toml | grep test
gosandbox run -p p.toml ./fetch
`).Want(0, `gosandbox: to allow, add: --allow api.example.test
gosandbox: to allow, add: --allow api.example.test:8000
hello
"api.example.test:8000"
hello
`)
}
