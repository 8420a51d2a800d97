/* Writes a profile of its own allocations, weighted by bytes, for skid report or perf. usage: allocations FILE */
#include <execinfo.h>
#include <skid.h>
#include <stdio.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline))

static struct skid_builder *builder;

static void check(struct skid_error *err)
{
	if (err) {
		fprintf(stderr, "%s\n", skid_error_get_message(err));
		exit(1);
	}
}

FRAME static void *allocate(size_t size)
{
	void *frames[64];
	struct skid_builder_sample sample = { .size = sizeof(sample), .frames = frames, .period = size };
	sample.frame_count = (size_t)backtrace(frames, 64);
	check(skid_builder_add(builder, &sample));
	return malloc(size);
}

FRAME static void many_small(void)
{
	for (int i = 0; i < 10000; i++)
		free(allocate(10));
}

FRAME static void few_large(void)
{
	for (int i = 0; i < 30; i++)
		free(allocate(10000));
}

int main(int argc, char **argv)
{
	struct skid_builder_options options = { .size = sizeof(options), .event = "bytes" };
	check(skid_builder_new(argc > 1 ? argv[1] : "perf.data", &options, &builder));
	many_small();
	few_large();
	check(skid_builder_finish(builder));
	skid_builder_free(builder);
	return 0;
}
