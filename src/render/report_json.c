#include "render/json.h"
#include "render/report.h"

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
		const struct skid_metric *metric = table->columns->shown.items[i].metric;
		if (metric && metric->weight_part)
			failed |= json_object_set_new(
				object, metric->name,
				json_integer((json_int_t)metric->of(skid_row_cell(table, row, series))));
	}
	if (skid_columns_have(&table->columns->order, "symbol"))
		failed |= json_object_set_new(object, "inlined", json_boolean(skid_row_location(table, row)->inlined));
	return skid_json_unless(failed, object);
}

static json_t *series_object(const struct skid_report *report, size_t section, size_t index)
{
	const struct skid_ranking *table = report->table;
	const struct skid_series *series = &table->sections->list.items[section].series[index];
	json_t *rows = json_array();
	int failed = 0;
	for (size_t i = table->section_starts[section]; i < table->section_starts[section + 1]; i++) {
		if (skid_row_cell(table, &table->rows.items[i], index)->total.samples)
			failed |= json_array_append_new(rows, row_object(report, &table->rows.items[i], index));
	}
	return json_pack("{so sI sI so}", "event", skid_json_name(series->name), "samples",
			 (json_int_t)series->whole.samples, "period", (json_int_t)series->whole.period, "rows",
			 skid_json_unless(failed, rows));
}

struct skid_error *skid_report_json(const struct skid_report *report, int fd)
{
	const struct skid_sections *sections = report->table->sections;
	json_t *events = json_array();
	int failed = 0;
	for (size_t i = 0; i < sections->list.count; i++) {
		for (size_t series = 0; series < sections->list.items[i].series_count; series++) {
			if (sections->list.items[i].series[series].whole.samples)
				failed |= json_array_append_new(events, series_object(report, i, series));
		}
	}
	return skid_json_write(json_pack("{so}", "events", skid_json_unless(failed, events)), fd);
}
