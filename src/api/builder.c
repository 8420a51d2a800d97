/* builder.c: a caller's samples become records, which go to the writer, and through a pipeline to learn what to name.
 */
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

struct skid_builder {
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

SKID_DEFINE_AUTO(skid_builder);

static struct skid_error *note_places(void *context, SKID_UNUSED unsigned worker, const struct skid_hit *hit,
				      SKID_UNUSED struct skid_buf *out)
{
	struct skid_builder *builder = context;
	return skid_resolve_hit_places(builder->resolver, hit, &builder->hits) ? NULL : skid_error_nomem();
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

struct skid_error *skid_builder_new(const char *path, const struct skid_builder_options *options,
				    struct skid_builder **out)
{
	SKID_TRY(skid_check_given(path, "a path"));
	struct skid_builder_options settings;
	SKID_TRY(skid_sized_copy(&settings, sizeof(settings), options));
	SKID_TRY(skid_check_compression(settings.compression));
	SKID_AUTO(skid_builder) struct skid_builder *builder = calloc(1, sizeof(*builder));
	if (!builder)
		return skid_error_nomem();
	skid_host_init(&builder->host);
	struct skid_header *header = &builder->headers.file;
	SKID_TRY(skid_header_describe_host(header));
	const struct skid_writer_options writing = { .path = skid_arena_strdup(&header->arena, path),
						     .zstd_level = settings.compression };
	if (!writing.path || !add_event(header, settings.event ?: "samples") ||
	    !add_event(&builder->headers.live, NULL) || !(builder->resolver = skid_resolver_new(header)))
		return skid_error_nomem();

	SKID_TRY(skid_binaries_new(&(struct skid_binaries_options){ .live = true }, &builder->binaries));
	SKID_TRY(skid_symbolizer_new(header, builder->binaries, &(struct skid_symbolizer_options){ 0 },
				     &builder->symbolizer));
	builder->consumer = (struct skid_consumer){ .context = builder, .sample = note_places };
	SKID_TRY(skid_pipeline_new(header, builder->binaries, &builder->consumer, 1, &builder->pipeline));
	SKID_TRY(skid_writer_new(&writing, header, &builder->writer));
	*out = SKID_TAKE(builder);
	return NULL;
}

static void end_round(struct skid_builder *builder)
{
	skid_record_end(&builder->records, skid_record_begin(&builder->records, SKID_RECORD_FINISHED_ROUND, 0));
}

static struct skid_error *write_batch(struct skid_builder *builder)
{
	struct skid_buf *records = &builder->records;
	builder->closed = true;
	end_round(builder);
	uint8_t *room;
	struct skid_block *block = records->failed ? NULL : skid_block_new(records->size, &room);
	if (!block)
		return skid_error_nomem();
	memcpy(room, records->data, records->size);
	SKID_TRY(skid_pipeline_feed(builder->pipeline, block));
	SKID_TRY(skid_writer_add(builder->writer, records->data, records->size));
	records->size = 0;
	builder->closed = false;
	return NULL;
}

/* Descriptions have time 0. Two ends of rounds make a reader finish with all earlier samples before it meets one. */
static struct skid_error *describe(struct skid_builder *builder, uint32_t pid, uint32_t tid)
{
	if (skid_map_find(&builder->described, pid, tid))
		return NULL;
	if (!skid_host_has(&builder->host, SKID_PROCFS, "%u/maps", pid))
		return skid_error_cause(skid_error_new("there is no process %u", pid),
					"its mappings are read from /proc, to name its addresses");
	end_round(builder);
	end_round(builder);
	const struct skid_task_describer describer = { &builder->host,
						       { skid_side_band_event(&builder->headers), &builder->records },
						       builder->binaries };
	if (skid_map_find(&builder->described, pid, 0))
		skid_describe_thread(&describer, pid, tid);
	else
		skid_describe_process(&describer, pid);
	bool noted = skid_map_insert(&builder->described, pid, 0) && skid_map_insert(&builder->described, pid, tid);
	return noted ? NULL : skid_error_nomem();
}

static struct skid_error *check_open(const struct skid_builder *builder)
{
	return builder->closed ? skid_error_new("the file is finished, or writing it has failed") : NULL;
}

struct skid_error *skid_builder_add(struct skid_builder *builder, const struct skid_builder_sample *sample)
{
	struct skid_builder_sample wanted;
	SKID_TRY(skid_sized_copy(&wanted, sizeof(wanted), sample));
	SKID_TRY(check_open(builder));
	if (!wanted.frame_count || wanted.frame_count > MOST_FRAMES)
		return skid_error_new("a sample has from 1 to %d frames, not %zu", MOST_FRAMES, wanted.frame_count);
	SKID_TRY(skid_check_given(wanted.frames, "frames"));
	if (wanted.pid < 0 || wanted.tid < 0)
		return skid_error_new("a sample's pid and tid cannot be negative");
	struct skid_header *header = &builder->headers.file;
	uint64_t time = wanted.time ?: skid_clock_ns(CLOCK_MONOTONIC);
	if (time < header->last_sample_time)
		return skid_error_hint(skid_error_new("a sample at %" PRIu64 " ns follows one at %" PRIu64, time,
						      header->last_sample_time),
				       "add samples in order of time");

	builder->chain.size = 0;
	skid_buf_u64(&builder->chain, PERF_CONTEXT_USER);
	for (size_t i = 0; i < wanted.frame_count; i++)
		skid_buf_u64(&builder->chain, (uintptr_t)wanted.frames[i]);
	if (builder->chain.failed)
		return skid_error_nomem();
	const struct skid_sample encoded = {
		.misc = PERF_RECORD_MISC_USER,
		.ip = (uintptr_t)wanted.frames[0],
		.pid = wanted.pid ?: getpid(),
		.tid = wanted.tid ?: wanted.pid ?: gettid(),
		.time = time,
		.period = wanted.period ?: 1,
		.callchain = (const void *)builder->chain.data,
		.callchain_count = wanted.frame_count + 1,
	};
	SKID_TRY(describe(builder, encoded.pid, encoded.tid));
	skid_sample_encode(&builder->records, &header->events.items[0]->attr, &encoded);
	header->first_sample_time = header->first_sample_time ?: time;
	header->last_sample_time = time;
	return builder->records.size >= BATCH_SIZE || builder->records.failed ? write_batch(builder) : NULL;
}

void skid_builder_refresh(struct skid_builder *builder)
{
	skid_map_cleanup(&builder->described);
	builder->described = (struct skid_map){ 0 };
}

struct skid_error *skid_builder_finish(struct skid_builder *builder)
{
	SKID_TRY(check_open(builder));
	SKID_TRY(write_batch(builder));
	builder->closed = true;
	SKID_TRY(skid_pipeline_finish(builder->pipeline));
	SKID_TRY(skid_names_store(builder->symbolizer, &builder->hits, UINT32_MAX, &builder->headers.file));
	SKID_TRY(skid_writer_finish(builder->writer));
	return skid_writer_publish(builder->writer);
}

void skid_builder_free(struct skid_builder *builder)
{
	if (!builder)
		return;
	skid_writer_free(builder->writer);
	skid_pipeline_free(builder->pipeline);
	skid_resolver_free(builder->resolver);
	skid_hit_places_cleanup(&builder->hits);
	skid_symbolizer_free(builder->symbolizer);
	skid_binaries_free(builder->binaries);
	skid_record_headers_cleanup(&builder->headers);
	skid_map_cleanup(&builder->described);
	skid_buf_cleanup(&builder->records);
	skid_buf_cleanup(&builder->chain);
	skid_host_cleanup(&builder->host);
	free(builder);
}
