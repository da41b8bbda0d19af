// Prints what the web server at a name says. Built with musl, or with c-ares.
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

static int get(const struct sockaddr *to, socklen_t size) {
	char reply[256] = "";
	int s = socket(to->sa_family, SOCK_STREAM, 0);
	if (connect(s, to, size) || write(s, "GET / HTTP/1.0\r\n\r\n", 18) < 0 || recv(s, reply, sizeof reply - 1, MSG_WAITALL) <= 0)
		return perror("get"), 2;
	return fputs(strstr(reply, "\r\n\r\n") + 4, stdout) < 0;
}

#ifdef CARES
#include <ares.h>

static void resolved(void *result, int status, int timeouts, struct ares_addrinfo *found) {
	if (status == ARES_SUCCESS)
		*(int *)result = get(found->nodes->ai_addr, found->nodes->ai_addrlen);
	else
		fprintf(stderr, "%s\n", ares_strerror(status));
}

int main(int argc, char **argv) {
	int result = 1;
	ares_channel channel;
	ares_init(&channel);
	ares_getaddrinfo(channel, argv[1], "80", &(struct ares_addrinfo_hints){0}, resolved, &result);
	for (;;) {
		fd_set readers, writers;
		struct timeval left;
		FD_ZERO(&readers);
		FD_ZERO(&writers);
		int n = ares_fds(channel, &readers, &writers);
		if (n == 0)
			return result;
		select(n, &readers, &writers, NULL, ares_timeout(channel, NULL, &left));
		ares_process(channel, &readers, &writers);
	}
}
#else
int main(int argc, char **argv) {
	struct addrinfo *found, hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
	int error = getaddrinfo(argv[1], "80", &hints, &found);
	if (error)
		return fprintf(stderr, "%s\n", gai_strerror(error)), 1;
	return get(found->ai_addr, found->ai_addrlen);
}
#endif
