/* A table may have a million rows, so each is a document of its own, and they are joined as text. */
#include "base/parallel_text.h"
#include "render/json.h"
#include "render/report.h"

enum {
	ROWS_A_JOB = 256
};

static json_t *figures(const struct skid_cell *cell, const struct skid_series *series)
{
	return json_pack("{sI sI sf sI sI sf}", "samples", (json_int_t)cell->self.samples, "period",
			 (json_int_t)cell->self.period, "percent",
			 skid_percent(cell->self.period, series->whole.period), "children_samples",
			 (json_int_t)cell->total.samples, "children_period", (json_int_t)cell->total.period,
			 "children_percent", skid_percent(cell->total.period, series->whole.period));
}

static json_t *key_value(const struct skid_report *report, const struct skid_row *row, const struct skid_key *key)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	if (key->print == skid_key_named("symbol")->print)
		skid_names_label(report->names, skid_row_key_location(report->table, row, key), &text);
	else
		skid_row_print_key(&text, report->table, row, key, report->names, true);
	const char *value = skid_buf_string(&text);
	value += strspn(value, " ");
	return skid_json_unless(text.failed,
				key->is_number ? json_integer(strtoll(value, NULL, 10)) : json_string(value));
}

static json_t *call_object(const struct skid_report *report, const struct skid_call *call, uint32_t parent,
			   const struct skid_series *series)
{
	const struct skid_location *location = &report->table->profile->locations.items[call->location];
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	skid_names_label(report->names, location, &name);
	json_t *object = json_pack(
		"{so ss so sb sI sI sf sI sI}", "parent", parent == SKID_NO_ID ? json_null() : json_integer(parent),
		"symbol", skid_buf_string(&name), "dso", skid_json_name(location->binary_name), "inlined",
		location->inlined, "samples", (json_int_t)call->total.samples, "period", (json_int_t)call->total.period,
		"percent", skid_percent(call->total.period, series->whole.period), "self_samples",
		(json_int_t)call->self.samples, "self_period", (json_int_t)call->self.period);
	bool failed = name.failed;
	if (report->style->calls.by_line && location->file)
		failed |= json_object_set_new(object, "file", skid_json_name(location->file)) ||
			  json_object_set_new(object, "line", json_integer(location->line));
	return skid_json_unless(failed, object);
}

/* A list with the positions of parents: stacks are deeper than many readers of JSON can nest. */
static json_t *calls_array(const struct skid_report *report, const struct skid_row *row,
			   const struct skid_series *series)
{
	const struct skid_call_tree *tree = &report->trees->by_row[row - report->table->rows.items];
	SKID_AUTO(skid_heap)
	uint32_t *listed = calloc(tree->calls.count + 1, sizeof(*listed)); /* The root, then by position. */
	json_t *calls = json_array();
	int failed = !listed;
	for (uint32_t at = 0, count = tree->calls.count != 0; !failed && at < count; at++) {
		const struct skid_call *parent = &tree->calls.items[listed[at]];
		for (uint32_t i = 0; i < SKID_MIN(parent->child_count, report->style->max_branches ?: UINT32_MAX);
		     i++) {
			listed[count++] = parent->first_child + i;
			failed |= json_array_append_new(
				calls,
				call_object(report, &tree->calls.items[parent->first_child + i], at - 1, series));
		}
	}
	return skid_json_unless(failed, calls);
}

static json_t *row_object(const struct skid_report *report, const struct skid_row *row, size_t series)
{
	const struct skid_ranking *table = report->table;
	json_t *object =
		figures(skid_row_cell(table, row, series), &table->sections->list.items[row->section].series[series]);
	int failed = 0;
	for (size_t i = 0; i < table->columns->key_count; i++) {
		const struct skid_key *key = table->columns->keys[i];
		failed |= json_object_set_new(object, key->name, key_value(report, row, key));
	}
	for (size_t i = 0; i < table->columns->shown.count; i++) {
		const struct skid_quantity *metric = table->columns->shown.items[i].metric;
		if (metric && metric->weight_part)
			failed |= json_object_set_new(
				object, metric->name,
				json_integer((json_int_t)metric->of(skid_row_cell(table, row, series))));
	}
	if (skid_columns_have(&table->columns->order, "symbol"))
		failed |= json_object_set_new(object, "inlined", json_boolean(skid_row_location(table, row)->inlined));
	if (report->trees->count && !series)
		failed |= json_object_set_new(
			object, "calls", calls_array(report, row, table->sections->list.items[row->section].series));
	return skid_json_unless(failed, object);
}

/* The rows of one series, from the first in which it has samples. */
struct listing {
	const struct skid_report *report;
	size_t series, first_row;
};

static bool has_samples(const struct listing *listing, size_t row)
{
	const struct skid_ranking *table = listing->report->table;
	return skid_row_cell(table, &table->rows.items[row], listing->series)->total.samples;
}

static void print_row(void *context, struct skid_buf *out, size_t index, SKID_UNUSED unsigned worker)
{
	const struct listing *listing = context;
	size_t row = listing->first_row + index;
	if (!has_samples(listing, row))
		return;
	skid_buf_puts(out, index ? ", " : "");
	skid_json_append(out, row_object(listing->report, &listing->report->table->rows.items[row], listing->series));
}

static struct skid_error *print_series(const struct skid_report *report, size_t section, size_t index,
				       struct skid_buf *out, int fd)
{
	const struct skid_ranking *table = report->table;
	const struct skid_series *series = &table->sections->list.items[section].series[index];
	const char *order = !report->trees->count || index	 ? NULL
			    : report->style->calls.callers_first ? "caller"
								 : "callee";
	skid_json_append(out, json_pack("{so sI sI ss* s[]}", "event", skid_json_name(series->name), "samples",
					(json_int_t)series->whole.samples, "period", (json_int_t)series->whole.period,
					"call_order", order, "rows"));
	out->size -= out->failed ? 0 : strlen("]}");
	SKID_TRY(skid_buf_flush(out, fd, "standard output"));
	struct listing listing = { report, index, table->section_starts[section] };
	size_t end = table->section_starts[section + 1];
	while (listing.first_row < end && !has_samples(&listing, listing.first_row))
		listing.first_row++;
	struct skid_parallel_text text = { &listing, print_row, end - listing.first_row, ROWS_A_JOB,
					   report->names->threads };
	skid_buf_puts(out, "]}");
	return skid_parallel_text_write(&text, fd, "standard output");
}

struct skid_error *skid_report_json(const struct skid_report *report, int fd)
{
	const struct skid_sections *sections = report->table->sections;
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_buf_puts(&out, "{\"events\": [");
	for (size_t i = 0, printed = 0; i < sections->list.count; i++) {
		for (size_t series = 0; series < sections->list.items[i].series_count; series++) {
			if (!sections->list.items[i].series[series].whole.samples)
				continue;
			skid_buf_puts(&out, printed++ ? ", " : "");
			SKID_TRY(print_series(report, i, series, &out, fd));
		}
	}
	skid_buf_puts(&out, "]}\n");
	return skid_buf_flush(&out, fd, "standard output");
}
