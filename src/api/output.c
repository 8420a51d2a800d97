/* output.c: a caller's samples become records, which go to the writer, and through a pipeline to learn what to name. */
#include <inttypes.h>

#include "api/common.h"
#include "base/clock.h"
#include "profile/stack.h"
#include "record/existing.h"
#include "symbol/names.h"

enum {
	MOST_FRAMES = 8000,
	BATCH_SIZE = 1 << 18
};

struct skid_output {
	struct skid_host host;
	struct skid_record_headers headers; /* The two have the same one event. */
	struct skid_binaries *binaries;
	struct skid_symbolizer *symbolizer;
	struct skid_resolver *resolver;
	struct skid_hit_places hits;
	struct skid_consumer consumer;
	struct skid_pipeline *pipeline;
	struct skid_writer *writer;

	struct skid_map described; /* By pid and tid; a tid of 0 stands for the mappings. */
	struct skid_buf records, chain;
	bool closed; /* Finished, or broken by a failed write. */
};

SKID_DEFINE_AUTO(skid_output);

static struct skid_error *note_places(void *context, SKID_UNUSED unsigned worker, const struct skid_hit *hit,
				      SKID_UNUSED struct skid_buf *out)
{
	struct skid_output *output = context;
	return skid_resolve_hit_places(output->resolver, hit, &output->hits) ? NULL : skid_error_nomem();
}

static bool add_event(struct skid_header *header, const char *name)
{
	struct skid_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config =
			UINT32_MAX, /* No event of the kernel. Not the dummy, for which perf script prints no stacks. */
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN,
		.flags = SKID_ATTR_SAMPLE_ID_ALL | SKID_ATTR_MMAP | SKID_ATTR_MMAP2 | SKID_ATTR_COMM |
			 SKID_ATTR_BUILD_ID | SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_USE_CLOCKID,
		.clockid = CLOCK_MONOTONIC,
	};
	attr.size = skid_attr_smallest_size(&attr);
	struct skid_recorded_event *event = skid_header_add_event(header, &attr, name);
	return event && skid_header_add_id(header, event, 1);
}

struct skid_error *skid_output_new(const char *path, const struct skid_output_options *given, struct skid_output **out)
{
	struct skid_output_options options;
	SKID_TRY(skid_sized_copy(&options, sizeof(options), given));
	SKID_TRY(skid_check_compression(options.compression));
	SKID_AUTO(skid_output) struct skid_output *output = calloc(1, sizeof(*output));
	if (!output)
		return skid_error_nomem();
	skid_host_init(&output->host);
	struct skid_header *header = &output->headers.file;
	SKID_TRY(skid_header_describe_host(header));
	const struct skid_writer_options writing = { .path = skid_arena_strdup(&header->arena, path),
						     .zstd_level = options.compression };
	if (!writing.path || !add_event(header, options.event ?: "samples") ||
	    !add_event(&output->headers.live, NULL) || !(output->resolver = skid_resolver_new(header)))
		return skid_error_nomem();

	SKID_TRY(skid_binaries_new(&(struct skid_binaries_options){ .live = true }, &output->binaries));
	SKID_TRY(skid_symbolizer_new(header, output->binaries, &(struct skid_symbolizer_options){ 0 },
				     &output->symbolizer));
	output->consumer = (struct skid_consumer){ .context = output, .sample = note_places };
	SKID_TRY(skid_pipeline_new(header, output->binaries, &output->consumer, 1, &output->pipeline));
	SKID_TRY(skid_writer_new(&writing, header, &output->writer));
	*out = SKID_TAKE(output);
	return NULL;
}

static void end_round(struct skid_output *output)
{
	skid_record_end(&output->records, skid_record_begin(&output->records, SKID_RECORD_FINISHED_ROUND, 0));
}

static struct skid_error *write_batch(struct skid_output *output)
{
	struct skid_buf *records = &output->records;
	output->closed = true;
	end_round(output);
	uint8_t *room;
	struct skid_block *block = records->failed ? NULL : skid_block_new(records->size, &room);
	if (!block)
		return skid_error_nomem();
	memcpy(room, records->data, records->size);
	SKID_TRY(skid_pipeline_feed(output->pipeline, block));
	SKID_TRY(skid_writer_add(output->writer, records->data, records->size));
	records->size = 0;
	output->closed = false;
	return NULL;
}

/* Descriptions have time 0. Two ends of rounds make a reader finish with all earlier samples before it meets one. */
static struct skid_error *describe(struct skid_output *output, uint32_t pid, uint32_t tid)
{
	if (skid_map_find(&output->described, pid, tid))
		return NULL;
	if (!skid_host_has(&output->host, SKID_PROCFS, "%u/maps", pid))
		return skid_error_cause(skid_error_new("there is no process %u", pid),
					"its mappings are read from /proc, to name its addresses");
	end_round(output);
	end_round(output);
	const struct skid_task_describer describer = { &output->host,
						       { skid_side_band_event(&output->headers), &output->records },
						       output->binaries };
	if (skid_map_find(&output->described, pid, 0))
		skid_describe_thread(&describer, pid, tid);
	else
		skid_describe_process(&describer, pid);
	bool noted = skid_map_insert(&output->described, pid, 0) && skid_map_insert(&output->described, pid, tid);
	return noted ? NULL : skid_error_nomem();
}

static struct skid_error *check_open(const struct skid_output *output)
{
	return output->closed ? skid_error_new("the file is finished, or writing it has failed") : NULL;
}

struct skid_error *skid_output_add(struct skid_output *output, const struct skid_output_sample *given)
{
	struct skid_output_sample wanted;
	SKID_TRY(skid_sized_copy(&wanted, sizeof(wanted), given));
	SKID_TRY(check_open(output));
	if (!wanted.frame_count || wanted.frame_count > MOST_FRAMES)
		return skid_error_new("a sample has from 1 to %d frames, not %zu", MOST_FRAMES, wanted.frame_count);
	struct skid_header *header = &output->headers.file;
	uint64_t time = wanted.time ?: skid_clock_ns(CLOCK_MONOTONIC);
	if (time < header->last_sample_time)
		return skid_error_hint(skid_error_new("a sample at %" PRIu64 " ns follows one at %" PRIu64, time,
						      header->last_sample_time),
				       "add samples in order of time");

	output->chain.size = 0;
	skid_buf_u64(&output->chain, PERF_CONTEXT_USER);
	for (size_t i = 0; i < wanted.frame_count; i++)
		skid_buf_u64(&output->chain, (uintptr_t)wanted.frames[i]);
	if (output->chain.failed)
		return skid_error_nomem();
	const struct skid_sample sample = {
		.misc = PERF_RECORD_MISC_USER,
		.ip = (uintptr_t)wanted.frames[0],
		.pid = wanted.pid ?: getpid(),
		.tid = wanted.tid ?: wanted.pid ?: gettid(),
		.time = time,
		.period = wanted.period ?: 1,
		.callchain = (const void *)output->chain.data,
		.callchain_count = wanted.frame_count + 1,
	};
	SKID_TRY(describe(output, sample.pid, sample.tid));
	skid_sample_encode(&output->records, &header->events.items[0]->attr, &sample);
	header->first_sample_time = header->first_sample_time ?: time;
	header->last_sample_time = time;
	return output->records.size >= BATCH_SIZE || output->records.failed ? write_batch(output) : NULL;
}

void skid_output_refresh(struct skid_output *output)
{
	skid_map_cleanup(&output->described);
	output->described = (struct skid_map){ 0 };
}

struct skid_error *skid_output_finish(struct skid_output *output)
{
	SKID_TRY(check_open(output));
	SKID_TRY(write_batch(output));
	output->closed = true;
	SKID_TRY(skid_pipeline_finish(output->pipeline));
	SKID_TRY(skid_names_store(output->symbolizer, &output->hits, UINT32_MAX, &output->headers.file));
	SKID_TRY(skid_writer_finish(output->writer));
	return skid_writer_publish(output->writer);
}

void skid_output_free(struct skid_output *output)
{
	if (!output)
		return;
	skid_writer_free(output->writer);
	skid_pipeline_free(output->pipeline);
	skid_resolver_free(output->resolver);
	skid_hit_places_cleanup(&output->hits);
	skid_symbolizer_free(output->symbolizer);
	skid_binaries_free(output->binaries);
	skid_record_headers_cleanup(&output->headers);
	skid_map_cleanup(&output->described);
	skid_buf_cleanup(&output->records);
	skid_buf_cleanup(&output->chain);
	skid_host_cleanup(&output->host);
	free(output);
}
