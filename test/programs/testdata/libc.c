/* The scratch that a C library looks for at fixed paths. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(x) ((x) ? 0 : (perror(#x), exit(1), 0))

static void reap(void) {
	int status;
	CHECK(wait(&status) > 0 && status == 0);
}

static void temporary(void) {
	FILE *f = tmpfile();
	CHECK(f && fputc('x', f) == 'x');
	rewind(f);
	CHECK(fgetc(f) == 'x' && fchmod(fileno(f), 0400) == 0);
}

static void semaphore(void) {
	sem_t *s = sem_open("/s", O_CREAT | O_EXCL, 0600, 0);
	CHECK(s != SEM_FAILED);
	CHECK(sem_open("/s", O_CREAT | O_EXCL, 0600, 0) == SEM_FAILED && errno == EEXIST);
	if (fork() == 0) {
		sem_close(s);
		CHECK((s = sem_open("/s", 0)) != SEM_FAILED);
		exit(sem_post(s));
	}
	reap();
	CHECK(sem_trywait(s) == 0 && sem_unlink("/s") == 0);
	CHECK(sem_open("/s", 0) == SEM_FAILED && errno == ENOENT);
}

static void memory(void) {
	struct stat st;
	int fd = shm_open("/m", O_RDWR | O_CREAT, 0600), again = shm_open("/m", O_RDONLY, 0);
	CHECK(fd >= 0 && again >= 0 && ftruncate(fd, 4096) == 0);
	CHECK(fstat(again, &st) == 0 && st.st_size == 4096 && (st.st_mode & 0777) == 0600);
	char *to = mmap(0, 4096, PROT_WRITE, MAP_SHARED, fd, 0), *from = mmap(0, 4096, PROT_READ, MAP_SHARED, again, 0);
	*to = 'x';
	CHECK(*from == 'x' && write(again, "", 1) < 0 && fchmod(fd, 0640) == 0);
	CHECK(shm_unlink("/m") == 0 && shm_unlink("/m") < 0 && errno == ENOENT);
}

static void terminals(void) {
	int master, slave;
	char c, name[64];
	CHECK(openpty(&master, &slave, name, 0, 0) == 0);
	CHECK(write(slave, "x", 1) == 1 && read(master, &c, 1) == 1 && c == 'x');
	CHECK(strcmp(ttyname(slave), name) == 0 && chmod(name, 0600) == 0);
	CHECK(open(name, O_RDWR | O_NOCTTY) >= 0);

	if (forkpty(&master, 0, 0, 0) == 0)
		exit(write(open("/dev/tty", O_WRONLY), "y", 1) != 1);
	CHECK(read(master, &c, 1) == 1 && c == 'y');
	reap();

	CHECK((master = posix_openpt(O_RDWR)) >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
	CHECK(isatty(open(ptsname(master), O_RDWR | O_NOCTTY)));
}

int main(void) {
	temporary();
	semaphore();
	memory();
	terminals();
}
