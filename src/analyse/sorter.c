/*
 * Rows are ordered by one step at a time, and the next step looks only at ties. So a row's value is fetched once a
 * step and not once a comparison, which matters as rows point all over memory.
 */
#include "analyse/sorter.h"

enum {
	LEAST_FOR_THREADS = 1 << 14
};

/* With neither a metric nor a key, the row's depth. */
struct step {
	struct skid_column column;
	size_t series;
};

struct entry {
	struct skid_value value;
	uint32_t row;
};

struct run {
	struct entry *entries;
	size_t count;
};

struct sorter {
	const struct skid_ranking *table;
	SKID_VEC(struct step) steps;
	SKID_VEC(struct run) runs; /* The ties that the first step left. */
};

static void sorter_cleanup(struct sorter *sorter)
{
	SKID_VEC_FREE(&sorter->steps);
	SKID_VEC_FREE(&sorter->runs);
}

static bool plan_steps(struct sorter *sorter, size_t series_count)
{
	const struct skid_column_list *columns = &sorter->table->columns->order;
	size_t first = sorter->table->options.first_series < series_count ? sorter->table->options.first_series : 0;
	/* Of rows with equal figures, a caller comes before its callee. */
	bool wants_depth = columns->items[0].metric, planned = true;
	for (const struct skid_column *column = columns->items; column < columns->items + columns->count; column++) {
		if (column->key && wants_depth)
			planned &= SKID_VEC_PUSH(&sorter->steps, (struct step){ 0 });
		wants_depth &= !column->key;
		for (size_t i = 0; i < (column->key ? 1 : series_count); i++)
			planned &=
				SKID_VEC_PUSH(&sorter->steps, (struct step){ *column, !i ? first : i - (i <= first) });
	}
	return planned && sorter->steps.count;
}

static struct skid_value value_at(const struct skid_ranking *table, const struct step *step, const struct skid_row *row)
{
	if (step->column.key)
		return skid_row_value(table, row, step->column.key);
	const struct skid_metric *metric = step->column.metric;
	return (struct skid_value){ .number = metric ? ~metric->of(skid_row_cell(table, row, step->series))
						     : row->depth };
}

static int compare_entries(const void *left, const void *right)
{
	const struct skid_value *a = left, *b = right;
	if (a->text == b->text && a->owner == b->owner)
		return SKID_COMPARE(a->number, b->number) ?: SKID_COMPARE(a->mode, b->mode);
	return skid_value_compare(a, b);
}

static void order_by_step(const struct sorter *sorter, struct run run, size_t step)
{
	const struct skid_ranking *table = sorter->table;
	for (size_t i = 0; i < run.count; i++)
		run.entries[i].value =
			value_at(table, &sorter->steps.items[step], &table->rows.items[run.entries[i].row]);
	size_t ordered = 1;
	while (ordered < run.count && compare_entries(&run.entries[ordered - 1], &run.entries[ordered]) <= 0)
		ordered++;
	if (ordered < run.count)
		qsort(run.entries, run.count, sizeof(*run.entries), compare_entries);
}

/* Takes the leading entries that tie off @rest. */
static struct run next_tie(struct run *rest)
{
	struct run tie = { rest->entries, 1 };
	while (tie.count < rest->count && !compare_entries(tie.entries, &tie.entries[tie.count]))
		tie.count++;
	*rest = (struct run){ rest->entries + tie.count, rest->count - tie.count };
	return tie;
}

static void order_from(const struct sorter *sorter, struct run run, size_t step) // NOLINT(misc-no-recursion)
{
	for (; run.count > 1 && step < sorter->steps.count; step++) {
		order_by_step(sorter, run, step);
		struct run rest = run;
		for (run = next_tie(&rest); rest.count; run = next_tie(&rest))
			order_from(sorter, run, step + 1);
	}
}

static void order_run(void *context, size_t index, SKID_UNUSED unsigned worker)
{
	const struct sorter *sorter = context;
	order_from(sorter, sorter->runs.items[sorter->runs.count - 1 - index], 1); /* The last tend to be longest. */
}

static bool order_section(const struct skid_ranking *table, size_t section, struct run all)
{
	SKID_AUTO(sorter) struct sorter sorter = { .table = table };
	if (!plan_steps(&sorter, table->sections->list.items[section].series_count))
		return false;
	unsigned threads = all.count < LEAST_FOR_THREADS ? 1 : table->describer->input->threads;
	order_by_step(&sorter, all, 0);
	while (all.count) {
		struct run tie = next_tie(&all);
		if (tie.count > 1 && !SKID_VEC_PUSH(&sorter.runs, tie))
			return false;
	}
	skid_parallel_for(threads, sorter.runs.count, order_run, &sorter);
	return true;
}

bool skid_ranking_sort(struct skid_ranking *table)
{
	size_t sections = table->sections->list.count;
	SKID_AUTO(skid_heap) struct entry *entries = calloc(table->rows.count + 1, sizeof(*entries));
	SKID_AUTO(skid_heap) struct skid_row *sorted = calloc(table->rows.capacity + 1, sizeof(*sorted));
	SKID_AUTO(skid_heap) size_t *filled = calloc(sections + 1, sizeof(*filled));
	if (!entries || !sorted || !filled)
		return false;
	for (uint32_t row = 0; row < table->rows.count; row++) {
		uint32_t section = table->rows.items[row].section;
		entries[table->section_starts[section] + filled[section]++].row = row;
	}
	for (size_t i = 0; i < sections; i++) {
		if (filled[i] > 1 &&
		    !order_section(table, i, (struct run){ &entries[table->section_starts[i]], filled[i] }))
			return false;
	}
	for (size_t i = 0; i < table->rows.count; i++)
		sorted[i] = table->rows.items[entries[i].row];
	free(table->rows.items);
	table->rows.items = SKID_TAKE(sorted);
	return true;
}
