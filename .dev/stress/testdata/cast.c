// The processes of the stress tests. They are in C because a runtime would catch and send signals of its own.
//
//   keeper TREE...       starts $ACTOR for each tree, reaps all, and gives each PID that falls free to a bystander
//   ACTOR NUMBER TREE    a tree is its parts, parents first, each as depth,term,delay,drain,quit,session,private/
//   churner              forks for ever
//
// Each writes what happens to it on LEDGER, as: what, PID, two numbers, time. Standard output closes when all are
// ready. The end of CUE starts the clocks of those that quit, and the end of standard input dismisses the bystanders.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LEDGER = 3, CUE, LAST_PID };
enum { EXITS, FAILS, DIES, CRASHES, IGNORES, TIDIES, FORKS };
enum { UNHANDLED, STAYS, LEAVES };

static void note(const char *what, int pid, int a, int b) {
	struct timespec t;
	char line[96];
	clock_gettime(CLOCK_REALTIME, &t);
	int n = sprintf(line, "%s %d %d %d %lld\n", what, pid, a, b, t.tv_sec * 1000000000LL + t.tv_nsec);
	if (write(LEDGER, line, n) != n) err(1, "ledger");
}

static volatile sig_atomic_t got[NSIG];

static void caught(int sig, siginfo_t *info, void *context) {
	got[sig] = 1;
	note("got", getpid(), sig, info->si_pid);
}

static void rest(int ms) {
	for (struct timespec left = {ms / 1000, ms % 1000 * 1000000}; nanosleep(&left, &left);) {}
}

static void die(int sig) {
	setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}); // no core, even through a pipe
	signal(sig, SIG_DFL);
	raise(sig);
}

struct part { int depth, term, delay, drain, quit, session, private; };

// await returns when it is time to leave. Signals come only within ppoll, so none is slept through.
static void await(int tree, struct part p) {
	sigset_t all, none;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &none);
	for (int cued = 0, waited = 0, forks = 0; !cued || waited++ < p.quit;) {
		if ((got[SIGUSR1] && p.drain == LEAVES) || (got[SIGTERM] && p.term != IGNORES && p.term != FORKS)) break;
		int forking = got[SIGTERM] && p.term == FORKS && forks++ < 40;
		if (forking && fork() == 0) {
			note("born", getpid(), tree, -1);
			p = (struct part){.term = IGNORES};
		}
		struct pollfd cue = {p.quit && !cued ? CUE : -1, POLLIN};
		struct timespec tick = {0, (forking ? 4 : 1) * 1000000};
		cued |= ppoll(&cue, 1, cued || forking ? &tick : NULL, &none) > 0;
	}
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static void leave(int tree, struct part p) {
	if (p.term == DIES) die(SIGTERM);
	if (p.term == TIDIES) {
		pid_t helper = fork();
		if (helper == 0) {
			note("born", getpid(), tree, -1);
			rest(p.delay);
			_exit(0);
		}
		// The keeper reaps it later, so that the ledger has its status.
		for (siginfo_t info; waitid(P_PID, helper, &info, WEXITED | WNOWAIT);) {}
		_exit(0);
	}
	rest(p.delay);
	if (p.term == CRASHES) die(p.delay % 2 ? SIGSEGV : SIGABRT);
	_exit(p.term == FAILS ? 3 : 0);
}

static void actor(int tree, char *text) {
	struct part parts[64], *p = parts;
	int count = 0, self = 0;
	for (char *word; (word = strtok(count ? NULL : text, "/")); count++, p++)
		sscanf(word, "%d,%d,%d,%d,%d,%d,%d", &p->depth, &p->term, &p->delay, &p->drain, &p->quit, &p->session, &p->private);
	for (int i = 1; i < count && parts[i].depth > parts[self].depth; i++)
		if (parts[i].depth == parts[self].depth + 1 && fork() == 0) self = i;
	p = &parts[self];
	if (p->session) setsid();
	if (p->private) prctl(PR_SET_DUMPABLE, 0);
	for (int sig = 1; sig < 32; sig++)
		if (sig != SIGCHLD && (sig != SIGUSR1 || p->drain != UNHANDLED))
			sigaction(sig, &(struct sigaction){.sa_sigaction = caught, .sa_flags = SA_SIGINFO}, NULL);
	note("born", getpid(), tree, self);
	close(1);
	await(tree, *p);
	leave(tree, *p);
}

static void bystander(int wanted) {
	sigset_t all;
	sigfillset(&all);
	struct pollfd waits[] = {{signalfd(-1, &all, 0), POLLIN}, {0, POLLIN}};
	note("stands", getpid(), wanted, 0);
	for (struct signalfd_siginfo info; poll(waits, 2, -1) < 0 || waits[0].revents;)
		if (read(waits[0].fd, &info, sizeof info) > 0) note("got", getpid(), info.ssi_signo, info.ssi_pid);
	_exit(0);
}

static void keeper(int count, char **trees) {
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (int i = 0; i < count; i++) {
		char number[16];
		sprintf(number, "%d", i);
		if (vfork() == 0) {
			execl(getenv("ACTOR"), getenv("ACTOR"), number, trees[i], NULL);
			_exit(127);
		}
	}
	close(1);
	// A bystander is born with every signal blocked, so that none goes unrecorded.
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	// An end is noted before the PID falls free, or it could be taken for the end of the PID's next owner.
	for (siginfo_t info; waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT) == 0;) {
		int pid = info.si_pid, suspended = info.si_code == CLD_STOPPED;
		note(suspended ? "suspended" : "ended", pid, info.si_status << (info.si_code == CLD_EXITED ? 8 : 0), 0);
		waitid(P_PID, pid, &info, suspended ? WSTOPPED | WNOHANG : WEXITED);
		if (suspended || poll(&(struct pollfd){0, POLLIN}, 1, 0)) continue;
		char last[16];
		if (pwrite(LAST_PID, last, sprintf(last, "%d", pid - 1), 0) > 0 && fork() == 0) bystander(pid);
	}
}

int main(int argc, char **argv) {
	if (strstr(argv[0], "churner"))
		for (;;) {
			if (fork() == 0) _exit(0);
			wait(NULL);
		}
	if (strstr(argv[0], "keeper")) keeper(argc - 1, argv + 1);
	else actor(atoi(argv[1]), argv[2]);
	return 0;
}
