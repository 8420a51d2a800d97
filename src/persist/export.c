#include "persist/export.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/workers.h"
#include "perfdata/tracing.h"
#include "persist/translator.h"
#include "profile/stack.h"
#include "record/existing.h"
#include "symbol/names.h"

enum {
	BLOCK_SIZE = 256 << 10,
	MOST_THREADS = 4,
	LINE_BUDGET_MS = 100,
	SHORTEST_PAUSE_MS = 1,
	LONGEST_PAUSE_MS = 64,
};

struct source {
	struct skid_persist_entry *entry;
	size_t first_event;
	struct skid_buf records;
	size_t at;
	uint64_t number, end_number; /* Of the record that should come next, and of the head. */
};

struct namer {
	struct skid_resolver *resolver;
	struct skid_hit_places hits;
};

struct skid_persist_export {
	struct skid_record_headers headers;
	struct skid_writer *writer;
	struct skid_translator translator;
	struct skid_buf out;
	struct skid_account account;
	uint64_t start_time, earliest_time;
	void (*missed)(uint64_t count, bool before_start);
	bool has_age_limit, has_stepped;
	bool is_busy; /* The last step found much of a ring filled. */

	/* Samples also pass through a pipeline, to find the places that the file must name. */
	struct skid_binaries *binaries;
	struct skid_symbolizer *symbolizer;
	struct skid_consumer consumer;
	struct skid_pipeline *pipeline;
	struct namer namers[MOST_THREADS];

	size_t source_count;
	struct source sources[];
};

#define EACH_SOURCE(source, export) \
	for (__typeof__(*(export)->sources) *(source) = (export)->sources; \
	     (source) < (export)->sources + (export)->source_count; (source)++)

void skid_persist_export_free(struct skid_persist_export *export)
{
	if (!export)
		return;
	skid_pipeline_free(export->pipeline);
	for (size_t i = 0; i < MOST_THREADS; i++) {
		skid_resolver_free(export->namers[i].resolver);
		skid_hit_places_cleanup(&export->namers[i].hits);
	}
	skid_symbolizer_free(export->symbolizer);
	skid_binaries_free(export->binaries);
	skid_writer_free(export->writer);
	EACH_SOURCE(source, export)
	skid_buf_cleanup(&source->records);
	skid_translator_cleanup(&export->translator);
	skid_buf_cleanup(&export->out);
	skid_record_headers_cleanup(&export->headers);
	free(export);
}

static bool add_event(struct skid_header *header, const struct skid_persist_event *stored)
{
	struct skid_attr attr;
	memcpy(&attr, stored->attr, sizeof(attr));
	struct skid_recorded_event *event = skid_header_add_event(header, &attr, stored->name);
	return event && skid_header_add_id(header, event, header->events.count);
}

/* Pins end with the kernel, so the one that runs now, at this address, is the one that was sampled. */
static struct skid_error *fill_headers(struct skid_persist_export *export, struct skid_host *host,
				       char *const *command_line)
{
	struct skid_header *file = &export->headers.file;
	SKID_AUTO(skid_vec) skid_strings tracepoints = { 0 };
	uint64_t now = skid_clock_ns(CLOCK_MONOTONIC), armed = now;
	EACH_SOURCE(source, export)
	{
		const struct skid_persist_about *about = skid_persist_entry_about(source->entry);
		source->first_event = file->events.count;
		armed = SKID_MIN(armed, about->armed_ns);
		for (const struct skid_persist_event *event = about->events; event < about->events + about->event_count;
		     event++) {
			if (!add_event(file, event) ||
			    (!export->headers.live.events.count && !add_event(&export->headers.live, event)) ||
			    (*event->tracepoint && !SKID_VEC_PUSH(&tracepoints, event->tracepoint)))
				return skid_error_nomem();
		}
	}
	for (char *const *word = command_line; word && *word; word++) {
		if (!SKID_VEC_PUSH(&file->command_line, *word))
			return skid_error_nomem();
	}
	file->clock =
		(struct skid_clock_reference){ CLOCK_MONOTONIC, skid_clock_ns(CLOCK_REALTIME) - (now - armed), armed };
	SKID_TRY(skid_header_describe_host(file));
	SKID_TRY(tracepoints.count ? skid_tracing_describe(file, host, &tracepoints) : NULL);
	return skid_describe_kernel(host, &export->headers, &export->out);
}

static struct skid_error *note_places(void *context, unsigned worker, const struct skid_hit *hit,
				      SKID_UNUSED struct skid_buf *out)
{
	struct skid_persist_export *export = context;
	struct namer *namer = &export->namers[worker];
	namer->resolver = namer->resolver ?: skid_resolver_new(&export->headers.file);
	return namer->resolver && skid_resolve_hit_places(namer->resolver, hit, &namer->hits) ? NULL
											      : skid_error_nomem();
}

/* A process that still runs leads to a file that has been replaced, or that only its container sees. */
static struct skid_error *hold_file(void *context, SKID_UNUSED unsigned worker, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct skid_persist_export *export = context;
	struct skid_mmap_record mmap;
	if (hit->record->type != PERF_RECORD_MMAP2 || !skid_mmap_decode(hit->record, &mmap))
		return NULL;
	struct skid_binary *binary = skid_binaries_of_mmap(export->binaries, &mmap);
	if (!binary)
		return skid_error_nomem();
	skid_binary_hold(binary, &mmap);
	return NULL;
}

static struct skid_error *prepare_naming(struct skid_persist_export *export)
{
	const struct skid_header *file = &export->headers.file;
	SKID_TRY(skid_binaries_new(&(struct skid_binaries_options){ .started_ns = file->clock.wall_ns },
				   &export->binaries));
	SKID_VEC_EACH(entry, &file->build_ids)
		SKID_TRY(skid_binaries_expect(export->binaries, entry->path, &entry->build_id));
	SKID_TRY(skid_symbolizer_new(file, export->binaries, &(struct skid_symbolizer_options){ 0 },
				     &export->symbolizer));
	export->consumer = (struct skid_consumer){ export, .sample = note_places, .other = hold_file };
	return skid_pipeline_new(file, export->binaries, &export->consumer,
				 SKID_MIN(skid_cpus_available(), MOST_THREADS), &export->pipeline);
}

struct skid_error *skid_persist_export_new(struct skid_host *host, struct skid_persist_entry *const *entries,
					   size_t count, const struct skid_export_options *options,
					   struct skid_persist_export **out)
{
	SKID_AUTO(skid_persist_export)
	struct skid_persist_export *export = calloc(1, sizeof(*export) + count * sizeof(*export->sources));
	if (!export)
		return skid_error_nomem();
	export->source_count = count;
	export->missed = options->missed;
	for (size_t i = 0; i < count; i++)
		export->sources[i].entry = entries[i];
	uint64_t now = skid_clock_ns(CLOCK_MONOTONIC);
	export->has_age_limit = options->last_ns != UINT64_MAX;
	export->start_time = now;
	export->earliest_time = now - SKID_MIN(now, options->last_ns);
	SKID_TRY(fill_headers(export, host, options->command_line));
	SKID_TRY(options->without_names ? NULL : prepare_naming(export));
	SKID_TRY(skid_writer_new(&options->output, &export->headers.file, &export->writer));
	*out = SKID_TAKE(export);
	return NULL;
}

/* Records are in order, so any place may end a round. A reader passes one on only when it has seen the next. */
static struct skid_error *send(struct skid_persist_export *export, size_t rounds)
{
	struct skid_buf *out = &export->out;
	while (rounds--)
		skid_record_end(out, skid_record_begin(out, SKID_RECORD_FINISHED_ROUND, 0));
	uint8_t *room = NULL;
	struct skid_block *block = export->pipeline && !out->failed ? skid_block_new(out->size, &room) : NULL;
	if (out->failed || (export->pipeline && !block))
		return skid_error_nomem();
	if (block) {
		memcpy(room, out->data, out->size);
		SKID_TRY(skid_pipeline_feed(export->pipeline, block));
	}
	SKID_TRY(skid_writer_add(export->writer, out->data, out->size));
	out->size = 0;
	return NULL;
}

static const struct skid_persist_record *next_of(const struct source *source)
{
	return source->at < source->records.size ? (const void *)(source->records.data + source->at) : NULL;
}

static struct source *earliest_source(struct skid_persist_export *export)
{
	struct source *earliest = NULL;
	EACH_SOURCE(source, export)
	{
		if (next_of(source) && (!earliest || next_of(source)->time < next_of(earliest)->time))
			earliest = source;
	}
	return earliest;
}

static void skip_to(struct skid_persist_export *export, struct source *source, uint64_t number)
{
	uint64_t missed = number - source->number;
	source->number = number;
	/* The kernel's own entries have a ring for each CPU, and so at first a gap before each. */
	bool is_old = !export->has_stepped && (!source->at || !skid_persist_entry_about(source->entry)->version);
	*(is_old ? &export->account.overwritten : &export->account.lost_samples) += missed;
	if (missed && !is_old)
		skid_translate_loss(&export->translator, export->headers.file.events.items[source->first_event], missed,
				    &export->out);
}

static void take_record(struct skid_persist_export *export, struct source *source)
{
	struct skid_header *file = &export->headers.file;
	const struct skid_persist_record *record = next_of(source);
	if (record->stamp != source->number)
		skip_to(export, source, record->stamp);
	source->at += record->words * sizeof(uint64_t);
	source->number++;
	if (record->time < export->earliest_time && !export->account.samples) {
		if (!export->has_stepped)
			export->account.overwritten = 0; /* Those are older still. */
		return;
	}
	skid_translate(&export->translator, source->entry, file->events.items[source->first_event + record->event],
		       record, &export->out);
	file->last_sample_time = export->translator.time;
	if (!export->account.samples++)
		file->first_sample_time = file->last_sample_time;
}

struct skid_error *skid_persist_export_step(struct skid_persist_export *export)
{
	const uint64_t gone = export->account.overwritten + export->account.lost_samples;
	export->is_busy = false;
	EACH_SOURCE(source, export)
	{
		source->at = source->records.size = 0;
		source->end_number = skid_persist_entry_read(source->entry, &source->records);
		if (source->records.failed)
			return skid_error_nomem();
		/* An eighth of the ring. */
		export->is_busy |= source->records.size > skid_persist_entry_about(source->entry)->ring_words ||
				   (next_of(source) && next_of(source)->stamp != source->number);
	}
	for (struct source *source; (source = earliest_source(export));) {
		SKID_TRY(export->out.size < BLOCK_SIZE ? NULL : send(export, 1));
		take_record(export, source);
	}
	EACH_SOURCE(source, export)
	skip_to(export, source, source->end_number);
	uint64_t missed = export->account.overwritten + export->account.lost_samples - gone;
	if (missed && export->missed)
		export->missed(missed, !export->has_stepped);
	export->has_stepped = true;
	SKID_TRY(export->out.size || export->out.failed ? send(export, 2) : NULL);
	return skid_writer_flush(export->writer);
}

static bool all_are_gone(const struct skid_persist_export *export)
{
	EACH_SOURCE(source, export)
	{
		if (!skid_persist_entry_is_gone(source->entry))
			return false;
	}
	return true;
}

/* Writers wake nobody, which keeps them cheap. So look again, the sooner the faster a ring fills. */
struct skid_error *skid_persist_export_follow(struct skid_persist_export *export, const int fds[3])
{
	SKID_TRY(skid_writer_publish(export->writer));
	struct pollfd polled[] = { { .fd = fds[0], .events = POLLIN },
				   { .fd = fds[1], .events = POLLIN },
				   { .fd = fds[2] } };
	for (int pause_ms = SHORTEST_PAUSE_MS;;) {
		bool is_last = poll(polled, SKID_COUNT(polled), pause_ms) > 0 || all_are_gone(export);
		SKID_TRY(skid_persist_export_step(export));
		if (is_last)
			return NULL;
		pause_ms = export->is_busy ? SHORTEST_PAUSE_MS : SKID_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
	}
}

static struct skid_error *store_names(struct skid_persist_export *export)
{
	SKID_TRY(skid_pipeline_finish(export->pipeline));
	struct skid_hit_places *hits = &export->namers[0].hits;
	for (size_t i = 1; i < MOST_THREADS; i++) {
		if (!skid_hit_places_merge(hits, &export->namers[i].hits))
			return skid_error_nomem();
	}
	SKID_TRY(skid_names_store(export->symbolizer, hits, LINE_BUDGET_MS, &export->headers.file));
	return skid_record_headers_list_hit(&export->headers, export->binaries, hits);
}

struct skid_error *skid_persist_export_finish(struct skid_persist_export *export)
{
	SKID_TRY(skid_account_store(&export->account, &export->headers.file));
	SKID_TRY(export->pipeline ? store_names(export) : NULL);
	SKID_TRY(skid_writer_publish(export->writer));
	return skid_writer_finish(export->writer);
}

const struct skid_account *skid_persist_export_account(const struct skid_persist_export *export)
{
	return &export->account;
}

uint64_t skid_persist_export_size(const struct skid_persist_export *export)
{
	return skid_writer_size(export->writer);
}

void skid_persist_export_notes(const struct skid_persist_export *export, struct skid_notes *notes)
{
	EACH_SOURCE(source, export)
	{
		const char *name = skid_persist_entry_name(source->entry);
		uint64_t skipped = skid_persist_entry_skipped(source->entry);
		if (skipped)
			skid_notes_add(notes,
				       skid_error_cause(skid_error_new("up to %" PRIu64 " hits never reached '%s'",
								       skipped, name),
							"the kernel drops a hit that interrupts a BPF program"));
		if (!skid_persist_entry_about(source->entry)->version)
			skid_notes_add(notes,
				       skid_error_cause(
					       skid_error_new("the records of '%s' are timed as they were read", name),
					       "the kernel's own persistent events hold no times"));
	}
	uint64_t reach = export->start_time - SKID_MIN(export->headers.file.first_sample_time, export->start_time);
	if (export->has_age_limit && export->account.overwritten && export->account.samples)
		skid_notes_add(notes,
			       skid_error_hint(skid_error_new("the ring reaches back only %.1f s", (double)reach / 1e9),
					       "arm it with a larger --size, a lower rate or a narrower filter"));
	if (export->translator.unknown_files)
		skid_notes_add(notes, skid_error_cause(skid_error_new("the files of %" PRIu64 " mappings are unknown",
								      export->translator.unknown_files),
						       "newer files have pushed them out of the entry's table, or they "
						       "changed as they were read"));
}
