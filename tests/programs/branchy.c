/*
 * branchy MODE ROUNDS: work with a known answer, for recording branches.
 *   mix      an interpreter, a list on the heap and a sort; prints a checksum
 *   count    counts both in a register and on the heap, and would call torn() if the two differed
 *   restless threads, signals, blocking calls, fork and exec around that work; fails if any is disturbed
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s: %s\n", #condition, strerror(errno)), exit(1)))

struct cell {
	struct cell *next;
	unsigned value;
};

static __thread unsigned state = 1;

static APART unsigned next_random(void)
{
	return (state = state * 1103515245 + 12345) >> 16;
}

static APART unsigned interpret(const struct cell *cell, unsigned sum)
{
	for (; cell; cell = cell->next) {
		switch (cell->value % 6) {
		case 0:
			sum += cell->value;
			break;
		case 1:
			sum ^= sum >> 3;
			break;
		case 2:
			sum *= 3;
			break;
		case 3:
			sum += next_random();
			break;
		case 4:
			sum -= 7;
			break;
		default:
			sum = ~sum;
		}
	}
	return sum;
}

static APART struct cell *insert(struct cell *list, struct cell *cell)
{
	struct cell **link = &list;
	while (*link && (*link)->value < cell->value)
		link = &(*link)->next;
	cell->next = *link;
	*link = cell;
	return list;
}

static void *mix(void *rounds)
{
	struct cell *cells = calloc(12, sizeof(*cells));
	unsigned sum = 0;
	for (long round = 0; round < (long)rounds; round++) {
		struct cell *list = NULL;
		for (int i = 0; i < 12; i++) {
			cells[i].value = next_random();
			list = insert(list, &cells[i]);
		}
		sum = interpret(list, sum);
	}
	free(cells);
	return (void *)(long)sum;
}

static APART void torn(void)
{
	abort();
}

static APART void count(long rounds)
{
	volatile long *copy = calloc(1, sizeof(*copy));
	for (long round = 0; round < rounds; round++) {
		if (*copy != round)
			torn();
		*copy = round + 1 + (next_random() >> 31);
	}
}

static atomic_long traps;

static void on_trap(int number)
{
	for (int i = 0; i < 2000; i++)
		next_random();
	traps += number == SIGTRAP;
}

/* epoll_wait() is never restarted, so it shows any stop or signal. */
static void *work_and_block(void *rounds)
{
	int poller = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event event;
	long sum = 0;
	for (long round = 0; round < (long)rounds; round++) {
		for (int i = 0; i < 100; i++) {
			sum += (long)mix((void *)20);
			CHECK(epoll_wait(poller, &event, 1, i == 0) == 0);
		}
		raise(SIGTRAP);
	}
	return (void *)sum;
}

static long restless(char *self, long rounds)
{
	signal(SIGTRAP, on_trap);
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		CHECK(!pthread_create(&threads[i], NULL, work_and_block, (void *)rounds));
	for (int i = 0, status; i < 4; i++) {
		pid_t child = fork();
		if (!child && mix((void *)20000))
			_exit(execl(self, self, "mix", "20000", NULL));
		CHECK(waitpid(child, &status, 0) == child && !status);
	}
	long sum = 0;
	for (int i = 0; i < 3; i++) {
		void *part;
		pthread_join(threads[i], &part);
		sum += (long)part;
	}
	CHECK(traps == 3 * rounds);
	return sum;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	long rounds = atol(argv[2]);
	if (!strcmp(argv[1], "count"))
		count(rounds);
	else
		printf("%ld\n", strcmp(argv[1], "mix") ? restless(argv[0], rounds) : (long)mix((void *)rounds));
}
