// hog MODE MIB COUNT takes memory, tasks or CPU in one way, says "ready" and waits.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static size_t size;

static void check(int ok) { if (!ok) _exit(99); }
static void ready(void) { check(write(1, "ready\n", 6) == 6); }
static void *idle(void *unused) { sleep(20); _exit(0); }

static char *map(size_t length, int flags, int fd) {
	char *p = mmap(0, length, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	check(p != MAP_FAILED);
	return p;
}

static char *touch(char *p) {
	for (size_t i = 0; i < size; i += 4096) ((volatile char *)p)[i]++;
	return p;
}

static char *take(void) { return touch(map(size, MAP_PRIVATE, -1)); }
static void *take_later(void *unused) { usleep(20000); take(); ready(); return idle(0); }

static int fill(int fd) { check(fallocate(fd, 0, 0, size) == 0); return fd; }

// Huge pages, faulted in by the kernel: nothing takes memory faster.
static void take_fast(void) {
	char *p = map(size, MAP_PRIVATE, -1);
	madvise(p, size, MADV_HUGEPAGE);
	usleep(100000);
	check(madvise(p, size, MADV_POPULATE_WRITE) == 0);
}

static void spin(long ms) { while (clock() < ms * (CLOCKS_PER_SEC / 1000)); }

int main(int argc, char **argv) {
	check(argc == 4);
	size = (size_t)atoi(argv[2]) << 20;
	int count = atoi(argv[3]);
	pthread_t thread;
#define MODE(name) if (!strcmp(argv[1], name))
#define CHILDREN for (int i = 0; i < count; i++) if (!fork())
	MODE("private") take();
	MODE("reserve") map(size, MAP_PRIVATE | MAP_NORESERVE, -1);
	MODE("shared") touch(map(size, MAP_SHARED, -1));
	MODE("hidden") { prctl(PR_SET_DUMPABLE, 0); take(); }
	MODE("memfd") fill(memfd_create("hog", 0));
	MODE("mapped-memfd") touch(map(size, MAP_SHARED, fill(memfd_create("hog", 0))));
	MODE("shm") { fill(3); close(3); }
	MODE("mapped-shm") touch(map(size, MAP_SHARED, fill(3)));
	MODE("workers") CHILDREN { take(); idle(0); }
	MODE("fast") CHILDREN { take_fast(); idle(0); }
	MODE("fork") { take(); CHILDREN idle(0); }
	MODE("copy-on-write") { char *p = take(); CHILDREN { usleep(50000); touch(p); idle(0); } }
	MODE("vfork") { take(); if (!vfork()) { ready(); idle(0); } }
	MODE("headless") { pthread_create(&thread, 0, take_later, 0); pthread_exit(0); }
	MODE("threads") while (count--) check(!pthread_create(&thread, 0, idle, 0));
	MODE("spin") spin(count);
	MODE("brief-children") while (count--) { if (!fork()) { spin(2); _exit(0); } wait(0); }
	MODE("ignored-children") {
		signal(SIGCHLD, SIG_IGN);
		while (count--) { if (!fork()) { spin(100); _exit(0); } wait(0); }
	}
	ready();
	idle(0);
}
