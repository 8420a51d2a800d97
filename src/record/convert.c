#include "record/convert.h"

#include "perfdata/writer.h"
#include "profile/stack.h"
#include "symbol/names.h"
#include "unwind/unwinder.h"

#define STACK_COPY (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct worker {
	struct skid_unwinder *unwinder;
	struct skid_walk walk;
	struct skid_buf chain;
	struct skid_resolver *resolver;
	struct skid_hit_places hits;
	uint64_t first_time, last_time;
};

struct conversion {
	const struct skid_input *input;
	struct skid_header plain; /* It borrows all from the input's, apart from its events. */
	struct skid_recorded_event *events, **event_list;
	struct worker *workers;
	struct skid_header named; /* Owns the names part. */
	struct skid_writer *writer;
	bool write_failed;
};

static void conversion_cleanup(struct conversion *conversion)
{
	for (unsigned i = 0; conversion->workers && i < conversion->input->threads; i++) {
		skid_unwinder_free(conversion->workers[i].unwinder);
		SKID_VEC_FREE(&conversion->workers[i].walk.frames);
		skid_buf_cleanup(&conversion->workers[i].chain);
		skid_resolver_free(conversion->workers[i].resolver);
		skid_hit_places_cleanup(&conversion->workers[i].hits);
	}
	skid_header_cleanup(&conversion->named);
	skid_writer_free(conversion->writer);
	free(conversion->workers);
	free(conversion->events);
	free(conversion->event_list);
}

static bool lacks_user_frames(const struct skid_attr *attr)
{
	return (attr->sample_type & STACK_COPY) == STACK_COPY &&
	       ((attr->flags & SKID_ATTR_EXCLUDE_CALLCHAIN_USER) || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN));
}

/* perf refuses a whole file that has one. */
static bool is_formatless_tracepoint(const struct skid_attr *attr, const struct skid_header *header)
{
	return attr->type == PERF_TYPE_TRACEPOINT && !header->tracing_data.size;
}

static struct skid_attr plain_attr(struct skid_attr attr, const struct skid_header *header)
{
	const struct skid_arch *arch = skid_arch_named(header->arch);
	attr.type = is_formatless_tracepoint(&attr, header) ? PERF_TYPE_RAW : attr.type;
	/* A copy that skid cannot unwind stays, for a tool that can. */
	if (lacks_user_frames(&attr) && arch->dwarf_reg_count) {
		attr.sample_type = (attr.sample_type & ~STACK_COPY) | PERF_SAMPLE_CALLCHAIN;
		attr.flags &= ~SKID_ATTR_EXCLUDE_CALLCHAIN_USER;
		attr.sample_regs_user = attr.sample_stack_user = 0;
	}
	attr.sample_type &= (PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1;
	attr.flags &= SKID_ATTR_DEFER_CALLCHAIN - 1;
	attr.branch_sample_type &= SKID_SAMPLE_BRANCH_COUNTERS - 1;
	attr.config3 = attr.config4 = attr.aux_action = attr.reserved_2 = 0;
	return attr;
}

/* Done again at the end, since a stream adds to its header as it is read. */
static void borrow_header(struct conversion *conversion)
{
	conversion->plain = *conversion->input->header;
	conversion->plain.events.items = conversion->event_list;
	for (size_t i = 0; i < conversion->plain.events.count; i++) {
		struct skid_recorded_event *event = conversion->event_list[i] = &conversion->events[i];
		*event = *conversion->input->header->events.items[i];
		event->attr = plain_attr(event->attr, &conversion->plain);
	}
}

static struct skid_error *convert_sample(void *context, unsigned worker_index, const struct skid_hit *hit,
					 struct skid_buf *out)
{
	struct conversion *conversion = context;
	struct worker *worker = &conversion->workers[worker_index];
	const struct skid_attr *attr = &conversion->events[hit->event->index].attr;
	struct skid_sample sample = hit->sample;
	if (lacks_user_frames(&hit->event->attr) && !lacks_user_frames(attr)) {
		if (!worker->unwinder &&
		    !(worker->unwinder = skid_unwinder_new(skid_arch_named(conversion->plain.arch), false)))
			return skid_error_nomem();
		enum skid_stack_end end = skid_unwind_sample(worker->unwinder, hit->task, &sample, &worker->walk);
		worker->chain.size = 0;
		skid_walk_to_callchain(&worker->walk, end, &sample, &worker->chain);
		out->failed |= worker->chain.failed;
		sample.callchain = (const void *)worker->chain.data;
		sample.callchain_count = worker->chain.size / sizeof(uint64_t);
	}
	struct skid_hit plain = *hit;
	plain.event = &conversion->events[hit->event->index];
	plain.sample = sample;
	if ((!worker->resolver && !(worker->resolver = skid_resolver_new(conversion->input->header))) ||
	    !skid_resolve_hit_places(worker->resolver, &plain, &worker->hits))
		return skid_error_nomem();
	worker->first_time = worker->first_time ? worker->first_time : sample.time;
	worker->last_time = sample.time;
	return skid_sample_encode(out, attr, &sample) ? NULL : skid_error_new("a sample does not fit one record");
}

/* What a tool's records said is in the header now, and deferred callchains have joined their samples. */
static struct skid_error *convert_other(SKID_UNUSED void *context, SKID_UNUSED unsigned worker,
					const struct skid_hit *hit, struct skid_buf *out)
{
	if (hit->event && hit->record->type < SKID_RECORD_CALLCHAIN_DEFERRED)
		skid_buf_add(out, hit->record, hit->record->size);
	return NULL;
}

static struct skid_error *write_batch(void *context, struct skid_buf *out)
{
	struct conversion *conversion = context;
	skid_record_end(out, skid_record_begin(out, SKID_RECORD_FINISHED_ROUND, 0));
	struct skid_error *err = skid_writer_add(conversion->writer, out->data, out->size);
	conversion->write_failed = err;
	return err;
}

static void store_sample_times(struct conversion *conversion)
{
	struct skid_header *plain = &conversion->plain;
	plain->first_sample_time = plain->last_sample_time = 0;
	for (unsigned i = 0; i < conversion->input->threads; i++) {
		const struct worker *worker = &conversion->workers[i];
		if (worker->first_time && (!plain->first_sample_time || worker->first_time < plain->first_sample_time))
			plain->first_sample_time = worker->first_time;
		plain->last_sample_time = SKID_MAX(plain->last_sample_time, worker->last_time);
	}
}

static struct skid_error *store_names(struct conversion *conversion)
{
	struct skid_hit_places *hits = &conversion->workers[0].hits;
	for (unsigned i = 1; i < conversion->input->threads; i++) {
		if (!skid_hit_places_merge(hits, &conversion->workers[i].hits))
			return skid_error_nomem();
	}
	SKID_TRY(skid_names_store(conversion->input->symbolizer, hits, UINT32_MAX, &conversion->named));
	conversion->plain.parts[SKID_PART_NAMES] = conversion->named.parts[SKID_PART_NAMES];
	return NULL;
}

struct skid_error *skid_convert(struct skid_input *input, const char *path, struct skid_notes *notes)
{
	size_t event_count = input->header->events.count;
	SKID_AUTO(conversion)
	struct conversion conversion = {
		.input = input,
		.events = calloc(event_count, sizeof(*conversion.events)),
		.event_list = calloc(event_count, sizeof(*conversion.event_list)),
		.workers = calloc(input->threads, sizeof(*conversion.workers)),
	};
	if (!conversion.events || !conversion.event_list || !conversion.workers)
		return skid_error_nomem();
	borrow_header(&conversion);
	SKID_TRY(skid_writer_new(&(struct skid_writer_options){ .path = path }, &conversion.plain, &conversion.writer));

	const struct skid_consumer consumer = {
		&conversion,	    .ordered = true, .verbatim = true, .sample = convert_sample, .other = convert_other,
		.emit = write_batch
	};
	SKID_AUTO(skid_error) struct skid_error *damage = skid_input_run(input, &consumer);
	if (conversion.write_failed)
		return SKID_TAKE(damage);
	borrow_header(&conversion);
	SKID_VEC_EACH(event, &input->header->events) {
		if (is_formatless_tracepoint(&(*event)->attr, input->header))
			skid_notes_add(notes, skid_error_cause(skid_error_new("tracepoints were written as raw events, "
									      "with their payloads undecoded"),
							       "the recording has lost their formats, and perf opens "
							       "no file that lacks those"));
	}
	store_sample_times(&conversion);
	SKID_TRY(store_names(&conversion));
	SKID_TRY(skid_writer_finish(conversion.writer));
	SKID_TRY(skid_writer_publish(conversion.writer));
	return SKID_TAKE(damage);
}
