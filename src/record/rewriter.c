#include "record/rewriter.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "profile/stack.h"
#include "record/branch_marks.h"
#include "record/loan.h"
#include "record/plan.h"
#include "record/probation.h"
#include "record/wall.h"

struct worker {
	struct skid_unwinder *unwinder;
	struct skid_joiner *joiner;
	struct skid_resolver *resolver;
	struct skid_walk walk;
	struct skid_buf chain;
	struct skid_branch branches[SKID_SNAPSHOT_DEPTH];
	struct skid_hit_places hits;
	struct skid_rewrite_totals totals;
	uint64_t last_deep_time;
	struct skid_branch_marks marks;
};

struct skid_rewriter {
	struct skid_consumer consumer;
	const struct skid_record_headers *headers;
	struct skid_symbolizer *symbolizer;
	struct skid_record_filters *filters;
	struct skid_companions *companions;
	struct skid_sink sink;
	struct skid_probation probation;
	uint64_t round;
	bool round_has_records;
	unsigned worker_count;
	struct worker workers[];
};

static enum skid_stack_end unwind(struct worker *worker, const struct skid_hit *live)
{
	enum skid_stack_end end;
	struct skid_sample sample = live->sample;
	do {
		sample.user_stack = skid_loan_borrow(&live->sample);
		end = skid_unwind_sample(worker->unwinder, live->task, &sample, &worker->walk);
	} while (!skid_loan_held(&live->sample, sample.user_stack));
	worker->totals.account.kernel_only_stacks += end == SKID_STACK_COMPLETE && !worker->walk.frames.count;
	return end;
}

static bool encode_walk(struct worker *worker, enum skid_stack_end end, const struct skid_hit *live,
			struct skid_hit *hit, struct skid_buf *out)
{
	worker->chain.size = 0;
	skid_walk_to_callchain(&worker->walk, end, &live->sample, &worker->chain);
	hit->sample.callchain = (const void *)worker->chain.data;
	hit->sample.callchain_count = worker->chain.size / sizeof(uint64_t);
	return skid_sample_encode(out, &hit->event->attr, &hit->sample);
}

static bool write_joined(struct worker *worker, enum skid_stack_end end, const struct skid_hit *live,
			 struct skid_hit *hit, struct skid_buf *out)
{
	struct skid_join join;
	if (!skid_joiner_complete(worker->joiner, worker->unwinder, live->task, live->sample.time, end, &worker->walk,
				  &join))
		return false;
	size_t start = out->size;
	skid_probation_mark(out, &join, live->sample.time);
	if (encode_walk(worker, SKID_STACK_COMPLETE, live, hit, out))
		return true;
	out->size = start;
	worker->walk.frames.count -= join.added_frames;
	return false;
}

/* Writes @hit with the callchain that the stack copy of @live gives, and says how that ends. */
static enum skid_stack_end write_unwound(struct worker *worker, const struct skid_hit *live, struct skid_hit *hit,
					 struct skid_buf *out)
{
	enum skid_stack_end end = unwind(worker, live);
	if (end == SKID_STACK_COMPLETE)
		skid_joiner_observe(worker->joiner, live->task, live->sample.time, &worker->walk);
	if (end == SKID_STACK_TOO_DEEP)
		worker->last_deep_time = live->sample.time;
	if ((end == SKID_STACK_TOO_DEEP || end == SKID_STACK_UNREADABLE) && write_joined(worker, end, live, hit, out)) {
		worker->totals.account.joined_stacks++;
		return SKID_STACK_COMPLETE;
	}
	while (!encode_walk(worker, end, live, hit, out) && worker->walk.frames.count) {
		worker->walk.frames.count /= 2;
		end = SKID_STACK_TOO_LONG;
	}
	return end;
}

static struct skid_error *rewrite_sample(void *context, unsigned index, const struct skid_hit *live,
					 struct skid_buf *out)
{
	struct skid_rewriter *rewriter = context;
	struct worker *worker = &rewriter->workers[index];
	if (live->event == skid_side_band_event(rewriter->headers) ||
	    (rewriter->filters && !skid_record_filters_keep(rewriter->filters, index, live, rewriter->round)))
		return NULL;
	struct skid_hit hit = *live;
	hit.event = skid_file_event(rewriter->headers, live->event->index);
	hit.sample.misc &= ~SKID_MISC_LENT_STACK;
	if (SKID_UNLIKELY(hit.event->index != live->event->index)) {
		hit.sample.misc |= SKID_MISC_WAIT_STACK;
		hit.sample.id = hit.event->ids.items[0];
	}
	const struct skid_attr *attr = &hit.event->attr;
	if (rewriter->companions)
		skid_companions_fill(rewriter->companions, &hit, worker->branches);
	skid_branch_marks_add(&worker->marks, worker->resolver, &hit, rewriter->headers->file.events.items[0], out);

	if (!skid_attr_copies_stack(&live->event->attr)) {
		skid_sample_encode(out, attr, &hit.sample);
	} else if (skid_attr_copies_stack(attr)) {
		/* Whoever reads a kept copy unwinds it again, as in perf's files, and nothing can be joined then. */
		worker->totals.account.stacks[unwind(worker, live)]++;
		skid_sample_encode(out, attr, &hit.sample);
	} else {
		/* A peek at a wait is unwound even if the samples of its event are not, and says nothing of those. */
		worker->totals.account.stacks[write_unwound(worker, live, &hit, out)] +=
			skid_attr_copies_stack(&rewriter->headers->live.events.items[hit.event->index]->attr);
	}

	struct skid_rewrite_totals *totals = &worker->totals;
	totals->first_time =
		totals->account.samples++ ? SKID_MIN(totals->first_time, hit.sample.time) : hit.sample.time;
	totals->last_time = SKID_MAX(totals->last_time, hit.sample.time);
	bool noted = skid_resolve_hit_places(worker->resolver, &hit, &worker->hits);
	return noted && !worker->chain.failed ? NULL : skid_error_nomem();
}

static void hold_binary(const struct skid_rewriter *rewriter, const struct skid_record *record, uint64_t time)
{
	struct skid_mmap_record mmap;
	bool in_user_space = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	if (!in_user_space || !skid_mmap_decode(record, &mmap) || !(mmap.protection & PROT_EXEC))
		return;
	const struct skid_clock_reference *clock = &rewriter->headers->file.clock;
	skid_names_hold(rewriter->symbolizer, &mmap, time ? time - clock->clock_ns + clock->wall_ns : 0);
}

static struct skid_error *rewrite_other(void *context, unsigned index, const struct skid_hit *hit, struct skid_buf *out)
{
	struct skid_rewriter *rewriter = context;
	struct skid_account *account = &rewriter->workers[index].totals.account;
	const struct skid_record *record = hit->record;
	if (!hit->event)
		return NULL;
	bool is_side_band = hit->event == skid_side_band_event(rewriter->headers);
	if (record->type == PERF_RECORD_MMAP2)
		hold_binary(rewriter, record, hit->sample.time);
	if (rewriter->filters && (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM))
		skid_record_filters_see_task(rewriter->filters, hit->task, rewriter->round);
	rewriter->workers[index].totals.thread_balance +=
		(record->type == PERF_RECORD_FORK) - (record->type == PERF_RECORD_EXIT);
	account->throttles += record->type == PERF_RECORD_THROTTLE;
	struct skid_cursor body = skid_record_body(record);
	if (record->type == PERF_RECORD_LOST)
		skid_cursor_u64(&body); /* The event's id. */
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) {
		*(is_side_band ? &account->lost_side_band : &account->lost_samples) += skid_cursor_u64(&body);
		if (is_side_band)
			return NULL; /* Readers would take it for lost samples. */
	}

	const struct skid_recorded_event *event =
		skid_file_event(rewriter->headers, is_side_band ? 0 : hit->event->index);
	struct skid_sample sample_id = hit->sample;
	if (is_side_band)
		sample_id.id = sample_id.stream_id = event->ids.items[0];
	if (!(hit->event->attr.sample_type & PERF_SAMPLE_CPU))
		sample_id.cpu = 0;
	size_t position = skid_record_begin(out, record->type, record->misc);
	skid_buf_add(out, record->body, record->size - sizeof(*record) - hit->event->layout.trailer_size);
	skid_sample_id_encode(out, &event->attr, &sample_id);
	skid_record_end(out, position);
	return NULL;
}

static struct skid_error *write_records(void *context, struct skid_buf *out)
{
	struct skid_rewriter *rewriter = context;
	rewriter->round_has_records = true;
	return skid_probation_add(&rewriter->probation, out->data, out->size);
}

static struct skid_error *pass_on(void *context, const void *records, size_t size)
{
	struct skid_rewriter *rewriter = context;
	return skid_sink_add(&rewriter->sink, records, size);
}

static struct skid_error *release(struct skid_rewriter *rewriter, uint64_t now)
{
	const struct skid_probation_output output = { &rewriter->headers->file, &rewriter->workers->totals.account,
						      pass_on, rewriter };
	return skid_probation_release(&rewriter->probation, now, &output);
}

struct skid_rewriter *skid_rewriter_new(const struct skid_record_headers *headers, struct skid_symbolizer *symbolizer,
					struct skid_record_filters *filters, struct skid_companions *companions,
					struct skid_sink sink, unsigned threads)
{
	struct skid_rewriter *rewriter = calloc(1, sizeof(*rewriter) + threads * sizeof(*rewriter->workers));
	if (!rewriter)
		return NULL;
	*rewriter = (struct skid_rewriter){
		.consumer = { .context = rewriter,
			      .ordered = true,
			      .sample = rewrite_sample,
			      .other = rewrite_other,
			      .emit = write_records },
		.headers = headers,
		.symbolizer = symbolizer,
		.filters = filters,
		.companions = companions,
		.sink = sink,
		.worker_count = threads,
	};
	for (struct worker *worker = rewriter->workers; worker < rewriter->workers + threads; worker++) {
		worker->unwinder = skid_unwinder_new(skid_arch_of_host(), true);
		worker->joiner = skid_joiner_new(skid_side_band_event(headers)->attr.clockid);
		worker->resolver = skid_resolver_new(&headers->file);
		if (!worker->unwinder || !worker->joiner || !worker->resolver) {
			skid_rewriter_free(rewriter);
			return NULL;
		}
	}
	return rewriter;
}

void skid_rewriter_free(struct skid_rewriter *rewriter)
{
	for (unsigned i = 0; rewriter && i < rewriter->worker_count; i++) {
		struct worker *worker = &rewriter->workers[i];
		skid_unwinder_free(worker->unwinder);
		skid_joiner_free(worker->joiner);
		skid_resolver_free(worker->resolver);
		SKID_VEC_FREE(&worker->walk.frames);
		skid_buf_cleanup(&worker->chain);
		skid_hit_places_cleanup(&worker->hits);
		skid_branch_marks_cleanup(&worker->marks);
	}
	if (rewriter)
		skid_probation_cleanup(&rewriter->probation);
	free(rewriter);
}

const struct skid_consumer *skid_rewriter_consumer(const struct skid_rewriter *rewriter)
{
	return &rewriter->consumer;
}

uint64_t skid_rewriter_last_deep_time(const struct skid_rewriter *rewriter)
{
	uint64_t time = 0;
	for (unsigned i = 0; i < rewriter->worker_count; i++)
		time = SKID_MAX(time, rewriter->workers[i].last_deep_time);
	return time;
}

struct skid_error *skid_rewriter_end_round(struct skid_rewriter *rewriter)
{
	rewriter->round++;
	const struct skid_record round = { .type = SKID_RECORD_FINISHED_ROUND, .size = sizeof(round) };
	if (rewriter->round_has_records)
		SKID_TRY(skid_probation_add(&rewriter->probation, &round, sizeof(round)));
	rewriter->round_has_records = false;
	return release(rewriter, skid_clock_ns(skid_side_band_event(rewriter->headers)->attr.clockid));
}

bool skid_rewriter_holds_back(const struct skid_rewriter *rewriter)
{
	return rewriter->probation.held.size > rewriter->probation.released;
}

struct skid_error *skid_rewriter_flush(struct skid_rewriter *rewriter)
{
	return release(rewriter, UINT64_MAX);
}

struct skid_rewrite_totals skid_rewriter_totals(const struct skid_rewriter *rewriter)
{
	struct skid_rewrite_totals sum = { 0 };
	for (unsigned i = 0; i < rewriter->worker_count; i++) {
		const struct skid_rewrite_totals *part = &rewriter->workers[i].totals;
		if (part->account.samples && (!sum.account.samples || part->first_time < sum.first_time))
			sum.first_time = part->first_time;
		sum.last_time = SKID_MAX(sum.last_time, part->last_time);
		sum.thread_balance += part->thread_balance;
		skid_account_add(&sum.account, &part->account);
	}
	return sum;
}

bool skid_rewriter_take_hits(struct skid_rewriter *rewriter, struct skid_hit_places *out)
{
	for (unsigned i = 0; i < rewriter->worker_count; i++) {
		if (!skid_hit_places_merge(out, &rewriter->workers[i].hits))
			return false;
	}
	return true;
}
