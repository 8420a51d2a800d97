/*
 * usage: library_timer read FILE FLAGS | region EVENTS | raw | write FILE
 * The first visits every frame of a recording. The others print the nanoseconds of one turn.
 */
#include <execinfo.h>
#include <linux/perf_event.h>
#include <skid.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	TURNS = 200000
};

static void check(struct skid_error *err)
{
	if (err) {
		fprintf(stderr, "%s\n", skid_error_get_message(err));
		exit(1);
	}
}

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static bool count_named(void *count, const struct skid_file_sample *sample)
{
	for (size_t i = 0; i < sample->frame_count; i++)
		*(size_t *)count += sample->frames[i]->function != NULL;
	return true;
}

static double read_file(const char *path, const char *flags)
{
	struct skid_file *file;
	struct skid_file_options options = { .size = sizeof(options), .flags = (unsigned)strtoul(flags, NULL, 0) };
	size_t named = 0;
	check(skid_file_open(path, &options, &file));
	check(skid_file_each_sample(file, count_named, &named));
	skid_file_free(file);
	return (double)named;
}

static double region(const char *events)
{
	struct skid_counters *counters;
	check(skid_counters_open(events, NULL, &counters));
	double start = now();
	for (int i = 0; i < TURNS; i++) {
		check(skid_counters_start(counters));
		check(skid_counters_stop(counters));
		check(skid_counters_read(counters));
	}
	skid_counters_free(counters);
	return (now() - start) / TURNS;
}

/* The floor: the same three system calls on task-clock, with no library. */
static double raw_region(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_TASK_CLOCK,
					.disabled = 1,
					.exclude_kernel = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	double start = now();
	for (long i = 0, count; i < TURNS; i++) {
		if (ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) || ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) ||
		    read(fd, &count, sizeof(count)) < 0)
			exit(1);
	}
	return (now() - start) / TURNS;
}

static double write_file(const char *path)
{
	void *frames[16];
	struct skid_builder *builder;
	struct skid_builder_sample sample = { sizeof(sample), frames, .frame_count = (size_t)backtrace(frames, 16) };
	double start = now();
	check(skid_builder_new(path, NULL, &builder));
	for (int i = 0; i < 5 * TURNS; i++)
		check(skid_builder_add(builder, &sample));
	check(skid_builder_finish(builder));
	skid_builder_free(builder);
	return (now() - start) / (5 * TURNS);
}

int main(int argc, char **argv)
{
	double result = argc == 4		   ? read_file(argv[2], argv[3])
			: argc != 3		   ? raw_region()
			: strcmp(argv[1], "write") ? region(argv[2])
						   : write_file(argv[2]);
	fprintf(stderr, "%.0f\n", result);
	return result <= 0;
}
