package network

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gosandbox/test/rig"
)

const allowGood = "--allow *.good.test"

var (
	buildMusl  = shared("get.c", "musl-gcc", "-static", "-o", "musl", "get.c")
	buildCares = shared("get.c", "sh", "-c", "cc -DCARES -o cares get.c -lcares")
)

func needs(tool string) func(box) { return func(b box) { rig.Need(b, tool) } }

func needCares(b box) {
	if _, err := os.Stat("/usr/include/ares.h"); err != nil {
		rig.Lacks(b, "libc-ares-dev")
	}
	rig.Need(b, "cc")
	buildCares(b)
}

// client is a program that reaches the web server at NAME.
type client struct {
	prepare func(box)
	command []string
	status  int    // when the name is refused,
	refusal string // and what it then says
}

func (c client) at(name string) (command []string) {
	for _, word := range c.command {
		command = append(command, strings.NewReplacer("NAME", name, "WORLD", world).Replace(word))
	}
	return command
}

// resolvers has a client for each implementation of DNS.
var resolvers = map[string]client{
	"glibc":  {needs("curl"), []string{"curl", "-sS", "http://NAME/"}, 6, "Could not resolve"},
	"go":     {func(box) {}, []string{"netclient", "get", "NAME"}, 1, "no such host"},
	"musl":   {buildMusl, []string{"WORLD/musl", "NAME"}, 1, "Name does not resolve"},
	"c-ares": {needCares, []string{"WORLD/cares", "NAME"}, 1, "not found"},
}

// refuses checks that a name which resolves unconfined does not in a run, and
// that no name server hears of it.
func (c client) refuses(b box) {
	b.Helper()
	secret := "secret" + freePort()
	b.run(allowGood, c.at(secret+".other.test")...).Want(c.status, "", c.refusal)
	if wasAsked(secret) {
		b.Errorf("a query for %s left the run", secret)
	}
	if b.host == (host{}) && b.UID == os.Geteuid() {
		b.succeeded(b.unconfined(c.at(secret + ".other.test")...))
		if !wasAsked(secret) {
			b.Error("the name server missed the control")
		}
	}
}

func TestResolvers(t *testing.T) {
	t.Parallel()
	for name, c := range resolvers {
		t.Run(name, func(t *testing.T) {
			atExtremes(t, func(b box) {
				c.prepare(b)
				for name, reached := range map[string]string{
					"WwW.gOOd.test": goodIP, "www.good.test.": goodIP, "www": goodIP, "alias.good.test": goodIP,
					"six.good.test": goodIP6, "listed.good.test": listedIP,
				} {
					b.run(allowGood, c.at(name)...).Want(0, reached+"\n")
				}
				c.refuses(b)
			})
		})
	}
}

// The C libraries probe for routes before they return an address.
func TestLocalhostResolvesWithNoNetwork(t *testing.T) {
	atExtremes(t, func(b box) {
		b.passes("", `
for port in None, 80, 65535:
    same(len(getaddrinfo("localhost", port, type=SOCK_STREAM)), 2)
`)
		buildMusl(b)
		b.run("--allow 127.0.0.1", world+"/musl", "localhost").Want(0, "127.0.0.1\n")
	})
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	node := func(script string) []string {
		return []string{"node", "-e", script + ".then(r => console.log(r.trim()), e => { console.error((e.cause ?? e).code); process.exit(1) })"}
	}
	for name, c := range map[string]struct {
		client
		says string
	}{
		"git":   {client{needs("git"), []string{"git", "ls-remote", "--refs", "http://NAME/repo"}, 128, "Could not resolve"}, gitRefs},
		"fetch": {client{needs("node"), node(`fetch("http://NAME/").then(r => r.text())`), 1, "ENOTFOUND"}, goodIP + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, func(b box) {
				c.prepare(b)
				b.run(allowGood, c.at("www.good.test")...).Want(0, c.says)
				c.refuses(b)
			}, host{})
		})
	}
}

func TestNames(t *testing.T) {
	everywhere(t, func(b box) {
		port, secret := freePort(), "secret"+freePort()
		other := b.serve("tcp", goodIP+":"+port)
		b.passes(allowGood+" --block six.good.test", `
good, secret = %q, %q
fails(EACCES, dial, good, 80)  # not handed out yet
same(fetch("www.good.test"), good)
same(get(dial(good, 80)), good)
fails(EACCES, dial, good, %s)  # not the rule's port
fails(EACCES, udp().sendto, b"x", (good, 80))
fails(EACCES, dial, %q, 80)
same(getaddrinfo("alias.good.test", 80, flags=AI_CANONNAME)[0][3], "edge.cdn.test")
same(len(getaddrinfo("big.good.test", 80, AF_INET, SOCK_STREAM)), 100)  # over TCP
for name in secret + ".other.test", "good.test", "edge.cdn.test", "six.good.test", "absent.good.test":
    fails(EAI_NONAME, getaddrinfo, name, 80)
for name in "private.good.test", "rebound.good.test":
    fails(EAI_NODATA, getaddrinfo, name + ".", 80)

# Whichever server is asked, and however, the supervisor answers.
query = struct.pack("!6H", 7, 256, 1, 0, 0, 0) + bytes([len(secret)]) + secret.encode() + b"\5other\4test\0\0\1\0\1"
for server in %q, %q:
    s = udp()
    s.sendto(query, (server, 53))
    reply, sender = s.recvfrom(512)
    same((reply[3] & 15, sender), (3, (server, 53)))
    s = dial(server, 53)
    s.sendall(struct.pack("!H", len(query)) + query)
    same(s.recv(6, MSG_WAITALL)[5] & 15, 3)
`, goodIP, secret, port, otherIP, firstResolver, otherIP)
		b.untouched(other)
		if wasAsked(secret) {
			b.Errorf("a query for %s left the run", secret)
		}
	})
}

func TestRuleForms(t *testing.T) {
	on(t, func(b box) {
		get := func(flags, name string) rig.Result { return b.run(flags, "netclient", "get", name) }
		get("--allow http://www.good.test/", "www.good.test").Want(0, goodIP+"\n")
		get("--allow https://www.good.test/", "www.good.test").Want(1, "", "permission denied")
		get("--allow private.good.test", "private.good.test").Want(0, privateIP+"\n")
		get("--allow rebound.good.test", "rebound.good.test").Want(1, "", "no such host")
		get("--allow www", "www").Want(0, goodIP+"\n")
		get("--allow *", otherIP).Want(0, otherIP+"\n")
		get("--allow *", privateIP).Want(1, "", "permission denied")
		get("--allow *", "127.0.0.1").Want(1, "", "permission denied")
		get("--allow * --block *.cdn.test", "alias.good.test").Want(1, "", "no such host")
		get("--allow 203.0.113.0/24 --block "+otherIP, goodIP).Want(0, goodIP+"\n")
		get("--allow 203.0.113.0/24 --block "+otherIP, otherIP).Want(1, "", "permission denied")
		get("--allow ["+goodIP6+"]:70-90", goodIP6).Want(0, goodIP6+"\n")
		get("--allow www.good.test:http:80", goodIP).Want(125, "", "--allow", "HOST")
		get("--share-net", "www.good.test").Want(0, goodIP+"\n")
		secret := "secret" + freePort()
		if get("", secret+".other.test").Want(1, "", "lookup"); wasAsked(secret) {
			b.Errorf("a query for %s left a run that has no network", secret)
		}
	}, host{})
}

// It changes the world, so it does not run beside the others.
func TestReplacedResolvConf(t *testing.T) {
	b := newBox(t, os.Geteuid())
	defer func() { b.Must(useResolver(firstResolver)) }()
	d := b.Background(b.confined(allowGood, b.python(`
fails(EAI_NONAME, getaddrinfo, "moved.good.test", 80)
pause(fetch("www.good.test"))
same(fetch("moved.good.test"), %q)
`, goodIP)...))
	d.Line()
	b.Must(useResolver(secondResolver))
	b.finish(d)
}

func TestProxy(t *testing.T) {
	on(t, func(b box) {
		rig.Need(b, "curl")
		proxy := "127.0.0.1:" + freePort()
		s := b.serve("tcp", proxy)
		curl := []string{"curl", "-sS", "http://any.other.test/"}
		b.run("-e http_proxy=http://"+proxy+" --allow "+proxy, curl...).Want(0, "127.0.0.1\n")
		b.run("-e http_proxy=http://"+proxy, curl...).Want(7, "", "connect")

		// The fixture grants the tunnel but speaks no TLS, which is curl's status 35.
		const connect = "CONNECT any.other.test:443 HTTP/1.1"
		curl = []string{"curl", "-s", "-w", "%{http_connect}", "https://any.other.test/"}
		if b.run("-e https_proxy=http://"+proxy, curl...).Want(7, "000"); slices.Contains(s.received(), connect) {
			b.Error("a run reached a proxy that it was not allowed")
		}
		if b.run("-e https_proxy=http://"+proxy+" --allow "+proxy, curl...).Want(35, "200"); !slices.Contains(s.received(), connect) {
			b.Errorf("the proxy got %q", s.received())
		}
	}, host{})
}
