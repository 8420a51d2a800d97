/* Counts the page faults and the CPU time of touching 1,000 fresh pages. usage: count [EVENTS] */
#include <skid.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void check(struct skid_error *err)
{
	if (!err)
		return;
	fprintf(stderr, "%s\n", skid_error_get_message(err));
	if (skid_error_get_cause(err))
		fprintf(stderr, "%s\n", skid_error_get_cause(err));
	exit(1);
}

int main(int argc, char **argv)
{
	size_t page = (size_t)getpagesize(), size = 1000 * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, size, MADV_NOHUGEPAGE);

	struct skid_counters *counters;
	check(skid_counters_open(argc > 1 ? argv[1] : "page-faults,task-clock", NULL, &counters));
	check(skid_counters_start(counters));
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
	check(skid_counters_stop(counters));
	check(skid_counters_read(counters));

	const struct skid_count *count;
	for (size_t i = 0; (count = skid_counters_get(counters, i)); i++)
		printf("%12.2f %-4s %s\n", count->value, count->unit, count->name);
	skid_counters_free(counters);
	return 0;
}
