#include "record/output.h"

#include "base/clock.h"
#include "record/census.h"
#include "record/series.h"
#include "record/tally.h"

enum {
	USUAL_BACKLOG = 16 << 20,
	LARGEST_TIMED_BACKLOG = 1 << 30,
};

/* The latest records, from `head` on. */
struct backlog {
	struct skid_buf records;
	size_t head;
	struct skid_extent limit; /* Its bytes are 0 if nothing is held back. */
	bool holds_all; /* No event is exempt from overwriting. */
};

struct skid_output {
	struct skid_record_headers *headers;
	const struct skid_event_list *list;
	const struct skid_record_options *options;
	struct skid_writer *writer;
	struct skid_file_series series;
	const char *name;
	bool is_plain; /* One file gets every record as it comes, so none needs to be looked at. */
	struct skid_file_tally tally;
	struct backlog backlog;
	struct skid_machine *machine; /* As of the last record to be written or dropped. NULL if no file needs it. */
	bool needs_census;
};

static void plan_backlog(struct skid_output *output)
{
	const struct skid_record_options *options = output->options;
	size_t count = output->headers->file.events.count, overwritten = 0;
	for (size_t i = 0; i < count; i++)
		overwritten += output->list->events.items[i]->overwritten;
	if (!overwritten)
		return;
	struct backlog *backlog = &output->backlog;
	backlog->holds_all = overwritten == count;
	backlog->limit = options->overwrite_extent;
	if (backlog->limit.ms)
		backlog->limit.bytes = LARGEST_TIMED_BACKLOG;
	else if (!backlog->limit.bytes)
		backlog->limit.bytes = options->ring_size * output->headers->file.cpus_online ?: USUAL_BACKLOG;
}

struct skid_error *skid_output_new(struct skid_record_headers *headers, const struct skid_event_list *list,
				   const struct skid_record_options *options, struct skid_binaries *binaries,
				   struct skid_output **out)
{
	struct skid_output *output = *out = malloc(sizeof(*output));
	if (!output)
		return skid_error_nomem();
	*output = (struct skid_output){ headers, list, options, .series.most = options->switch_max_files };
	output->is_plain = true;
	if (options->sink.add)
		return NULL;
	plan_backlog(output);
	bool starts_midway = options->switch_output || output->backlog.limit.bytes;
	output->is_plain = !starts_midway && !options->wall;
	if (starts_midway && !(output->machine = skid_machine_new(binaries)))
		return skid_error_nomem();
	SKID_TRY(skid_writer_new(&options->output, &headers->file, &output->writer));
	if (options->switch_output && !skid_output_can_switch(output))
		return skid_error_hint(skid_error_new("--switch-output cannot write to a pipe or a device"),
				       "give -o the name of a file");
	return NULL;
}

void skid_output_free(struct skid_output *output)
{
	if (!output)
		return;
	skid_writer_free(output->writer);
	skid_file_series_cleanup(&output->series);
	skid_buf_cleanup(&output->backlog.records);
	skid_machine_free(output->machine);
	free(output);
}

static struct skid_error *follow(struct skid_output *output, const struct skid_record *record)
{
	uint32_t pid, tid;
	return output->machine ? skid_machine_apply(output->machine, record, &pid, &tid) : NULL;
}

static struct skid_error *write_census(struct skid_output *output)
{
	SKID_AUTO(skid_buf) struct skid_buf records = { 0 };
	skid_census_take(output->machine, &(struct skid_side_band){ output->headers->file.events.items[0], &records });
	output->needs_census = false;
	return records.failed ? skid_error_nomem() : skid_writer_add(output->writer, records.data, records.size);
}

static struct skid_error *write_record(struct skid_output *output, const struct skid_record *record)
{
	if (output->needs_census && output->machine)
		SKID_TRY(write_census(output));
	if (record->type == PERF_RECORD_SAMPLE)
		skid_file_tally_add(&output->tally, output->headers,
				    skid_header_event_of(&output->headers->file, record), record);
	else
		SKID_TRY(follow(output, record));
	return skid_writer_add(output->writer, record, record->size);
}

/* What exempt events need reaches the file only now, so that the samples which stay behind still follow it in order. */
static struct skid_error *evict(struct skid_output *output, const struct skid_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE &&
	    output->list->events.items[skid_header_event_of(&output->headers->file, record)->index]->overwritten) {
		output->tally.account.overwritten++;
		return NULL;
	}
	if (!output->backlog.holds_all)
		return write_record(output, record);
	output->needs_census = true;
	return follow(output, record);
}

static uint64_t time_of(const struct skid_header *file, const struct skid_record *record)
{
	const struct skid_recorded_event *event =
		record->type < SKID_RECORD_FIRST_TOOL_TYPE ? skid_header_event_of(file, record) : NULL;
	if (!event || !event->layout.sample_time)
		return 0;
	size_t offset = record->type == PERF_RECORD_SAMPLE ? event->layout.sample_time
							   : record->size - event->layout.trailer_time;
	return *(const skid_u64 *)((const char *)record + offset);
}

static struct skid_error *trim_backlog(struct skid_output *output)
{
	const struct skid_header *file = &output->headers->file;
	struct backlog *backlog = &output->backlog;
	struct skid_buf *records = &backlog->records;
	if (records->failed)
		return skid_error_nomem();
	uint64_t now = skid_clock_ns((clockid_t)file->clock.clockid), age = backlog->limit.ms * 1000000;
	uint64_t oldest = age && age < now ? now - age : 0;
	while (backlog->head < records->size) {
		const struct skid_record *record = (const void *)(records->data + backlog->head);
		if (records->size - backlog->head <= backlog->limit.bytes &&
		    (!oldest || time_of(file, record) >= oldest))
			break;
		SKID_TRY(evict(output, record));
		backlog->head += record->size;
	}
	if (backlog->head > records->size / 4) {
		records->size -= backlog->head;
		memmove(records->data, records->data + backlog->head, records->size);
		backlog->head = 0;
	}
	return NULL;
}

static struct skid_error *write_records(struct skid_output *output, const void *records, size_t size)
{
	SKID_RECORDS_EACH(record, records, size)
		SKID_TRY(write_record(output, record));
	return NULL;
}

static struct skid_error *add(void *context, const void *records, size_t size)
{
	struct skid_output *output = context;
	if (output->is_plain)
		return skid_writer_add(output->writer, records, size);
	if (!output->backlog.limit.bytes)
		return write_records(output, records, size);
	skid_buf_add(&output->backlog.records, records, size);
	return trim_backlog(output);
}

struct skid_sink skid_output_sink(struct skid_output *output)
{
	return output->writer ? (struct skid_sink){ add, output } : output->options->sink;
}

struct skid_error *skid_output_publish(struct skid_output *output)
{
	return output->writer ? skid_writer_publish(output->writer) : NULL;
}

struct skid_error *skid_output_flush(struct skid_output *output)
{
	return output->writer ? skid_writer_flush(output->writer) : NULL;
}

uint64_t skid_output_size(const struct skid_output *output)
{
	return skid_writer_size(output->writer);
}

bool skid_output_can_switch(const struct skid_output *output)
{
	return skid_writer_path(output->writer);
}

bool skid_output_is_full(const struct skid_output *output, uint64_t bytes)
{
	const struct backlog *backlog = &output->backlog;
	size_t held = backlog->records.size - backlog->head;
	return (output->tally.account.samples || held) && skid_output_size(output) + held >= bytes;
}

struct skid_error *skid_output_settle(struct skid_output *output, struct skid_account *account)
{
	struct backlog *backlog = &output->backlog;
	if (backlog->records.size) {
		SKID_TRY(trim_backlog(output));
		SKID_TRY(write_records(output, backlog->records.data + backlog->head,
				       backlog->records.size - backlog->head));
		backlog->records.size = backlog->head = 0;
	}
	if (!output->is_plain)
		skid_file_tally_apply(&output->tally, account, &output->headers->file);
	return NULL;
}

struct skid_error *skid_output_finish(struct skid_output *output, bool in_series)
{
	SKID_TRY(skid_writer_finish(output->writer));
	if (in_series)
		SKID_TRY(skid_file_series_add(&output->series, skid_writer_path(output->writer)));
	output->name = in_series ? skid_file_series_latest(&output->series) : output->options->output.path;
	return NULL;
}

const char *skid_output_name(const struct skid_output *output)
{
	return output->name;
}

struct skid_error *skid_output_reopen(struct skid_output *output)
{
	/* The path may have been a link, which now dangles. */
	struct skid_writer_options options = { skid_writer_path(output->writer), output->options->output.zstd_level };
	struct skid_writer *next;
	SKID_TRY(skid_writer_new(&options, &output->headers->file, &next));
	skid_writer_free(output->writer);
	output->writer = next;
	output->tally = (struct skid_file_tally){ 0 };
	output->needs_census = true;
	return skid_writer_publish(next);
}

void skid_output_release_binaries(struct skid_output *output, struct skid_buf *census)
{
	skid_census_take(output->machine, &(struct skid_side_band){ output->headers->file.events.items[0], census });
	skid_machine_free(SKID_TAKE(output->machine));
}

struct skid_error *skid_output_adopt_binaries(struct skid_output *output, struct skid_binaries *binaries,
					      const struct skid_buf *census)
{
	if (census->failed || !(output->machine = skid_machine_new(binaries)))
		return skid_error_nomem();
	SKID_RECORDS_EACH(record, census->data, census->size)
		SKID_TRY(follow(output, record));
	return NULL;
}
