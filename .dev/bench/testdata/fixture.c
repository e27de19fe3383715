// The processes that the benchmark finds and stops, and its stopwatches. They are in C so that a thousand of them
// cost next to nothing.
//
//   fixture COUNT ROLE [NUMBER...]   starts COUNT daemons, each of which prints its PID when it is ready.
//                                    A COUNT of 0 plays the role in the foreground.
//   fixture time COMMAND...          runs a command, and writes its nanoseconds and peak KiB to descriptor 3.
//   fixture observe PID...           prints each PID with the time at which it exited.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static int must(int result, const char *what) {
	if (result < 0) err(1, "%s", what);
	return result;
}

static void ready(void) {
	dprintf(1, "%d\n", getpid());
	dup2(0, 1);
	dup2(0, 2);
}

static int stopwatch(char **command) {
	pid_t pid;
	int status;
	struct rusage usage;
	must(fcntl(3, F_SETFD, FD_CLOEXEC), "descriptor 3");
	long long began = now(CLOCK_MONOTONIC);
	if (posix_spawnp(&pid, command[0], NULL, NULL, command, environ)) errx(1, "cannot run %s", command[0]);
	must(wait4(pid, &status, 0, &usage), "wait");
	dprintf(3, "%lld %ld\n", now(CLOCK_MONOTONIC) - began, usage.ru_maxrss);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int observe(int count, char **pids) {
	// An observer that waits for a processor would make a kill look late, and could hide one that is early.
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
	int all = must(epoll_create1(0), "epoll");
	for (int i = 0; i < count; i++) {
		struct epoll_event e = {EPOLLIN | EPOLLONESHOT, {.u32 = i}};
		must(epoll_ctl(all, EPOLL_CTL_ADD, must(syscall(SYS_pidfd_open, atoi(pids[i]), 0), "pidfd"), &e), "epoll");
	}
	dprintf(1, "ready\n");
	for (struct epoll_event e; count > 0; count--) {
		must(epoll_wait(all, &e, 1, -1), "epoll");
		printf("%s %lld\n", pids[e.data.u32], now(CLOCK_REALTIME));
	}
	return 0;
}

static struct sockaddr *loopback(int port) {
	static struct sockaddr_in address;
	address = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	return (struct sockaddr *)&address;
}

static int listen_on(int port) {
	int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	must(bind(fd, loopback(port), sizeof(struct sockaddr_in)), "bind");
	must(listen(fd, 4096), "listen");
	return fd;
}

static void serve(int port) {
	int fd = listen_on(port);
	for (ready();;) must(accept(fd, NULL, NULL), "accept");
}

static void dial(int port, int count) {
	while (count--) {
		int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
		// A reset at exit leaves no closing connections for the next row.
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
		must(connect(fd, loopback(port), sizeof(struct sockaddr_in)), "connect");
	}
}

static void linger(int ms, int port) {
	if (port) listen_on(port);
	sigset_t term;
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	ready();
	while (sigwaitinfo(&term, NULL) < 0) {}
	usleep(ms * 1000);
	_exit(0);
}

// report never ends its drain. Every ms it updates one of its hooks, with the count of hooks and the report's number
// and time as the detail.
static void report(int ms, int hooks) {
	struct sockaddr_un address = {AF_UNIX};
	int dir = sprintf(address.sun_path, "/tmp/softstop-%d", geteuid());
	mkdir(address.sun_path, 0700);
	sprintf(address.sun_path + dir, "/%d.sock", getpid());
	unlink(address.sun_path);
	int listener = must(socket(AF_UNIX, SOCK_STREAM, 0), "socket");
	must(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
	must(listen(listener, 8), "listen");
	signal(SIGPIPE, SIG_IGN);
	ready();
	struct pollfd waiting = {listener, POLLIN};
	for (int fd = -1, n = 0;; n++) {
		if (poll(&waiting, 1, ms) > 0) {
			close(fd);
			fd = accept(listener, NULL, NULL);
			dprintf(fd, "{\"type\":\"hello\",\"version\":1,\"can\":[\"drain\"]}\n{\"type\":\"phase\",\"phase\":\"draining\"}\n");
		}
		dprintf(fd, "{\"type\":\"hook\",\"name\":\"h%d\",\"state\":\"running\",\"detail\":\"%d<%d@%lld>\"}\n", n % hooks,
			hooks, n, now(CLOCK_REALTIME) / 1000);
	}
}

static void play(const char *role, int a, int b) {
	if (!strcmp(role, "serve")) serve(a);
	else if (!strcmp(role, "dial")) dial(a, b);
	else if (!strcmp(role, "linger")) linger(a, b);
	else if (!strcmp(role, "report")) report(a, b);
	else if (!strcmp(role, "stubborn")) signal(SIGTERM, SIG_IGN);
	else if (strcmp(role, "idle")) errx(2, "no role is called %s", role);
	for (ready();;) pause();
}

int main(int argc, char **argv) {
	if (argc < 3) errx(2, "too few arguments");
	if (!strcmp(argv[1], "time")) return stopwatch(argv + 2);
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	if (!strcmp(argv[1], "observe")) return observe(argc - 2, argv + 2);
	// What the caller's shell has left open would count in every walk of the descriptors.
	syscall(SYS_close_range, 3, ~0U, 0);
	int count = atoi(argv[1]), a = argc > 3 ? atoi(argv[3]) : 0, b = argc > 4 ? atoi(argv[4]) : 0;
	if (count == 0) play(argv[2], a, b);
	while (count--) {
		if (must(fork(), "fork") == 0) {
			setsid();
			play(argv[2], a, b);
		}
	}
	return 0;
}
