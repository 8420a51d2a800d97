/*
 * What orders a row is read as a series of 64-bit words: figures, ranks of places, and pieces of its sample values.
 * Rows are radix sorted by one word, and only ties fetch the next, which matters as rows point all over memory.
 */
#include "analyse/sorter.h"

#include <stdatomic.h>

#include "analyse/description.h"
#include "analyse/ranks.h"
#include "base/pages.h"
#include "base/radix.h"

enum {
	LEAST_FOR_THREADS = 1 << 12, /* A shorter run is finished by one thread. */
	LEAST_TO_SHARE = 1 << 8, /* What is split off a longer one waits for the next round, if it has this many. */
	ROWS_A_JOB = 1 << 14,
	ROWS_AT_ONCE = 64,
};

/* With neither a metric nor a key, the row's depth. */
struct step {
	struct skid_column column;
	size_t series;
	size_t sample_keys; /* How many follow each other here. */
	bool ends_values; /* No later step has one. */
	uint32_t *ranks; /* For a place key. */
};

/* Rows of one section that tie so far. An entry's item is its row, and its extra is that row's values. */
struct run {
	uint32_t first, count;
	uint32_t step;
	uint32_t start, offset; /* In the values, of this step's first byte and of its next. */
	bool has_words;
};

typedef SKID_VEC(struct run) run_list;

struct sorter {
	struct skid_ranking *table;
	SKID_VEC(struct step) steps;
	struct skid_sorted *entries, *scratch;
	struct skid_row *sorted;
	run_list round;
	pthread_mutex_t lock; /* For the next round. */
	run_list next_round;
	atomic_bool failed;
};

static void sorter_cleanup(struct sorter *sorter)
{
	SKID_VEC_EACH(step, &sorter->steps)
		free(step->ranks);
	SKID_VEC_FREE(&sorter->steps);
	free(sorter->entries);
	free(sorter->scratch);
	SKID_VEC_FREE(&sorter->round);
	SKID_VEC_FREE(&sorter->next_round);
	pthread_mutex_destroy(&sorter->lock);
}

/* Sample keys are in the same order in the columns as in the values. */
static bool plan_steps(struct sorter *sorter)
{
	const struct skid_ranking *table = sorter->table;
	const struct skid_column_list *columns = &table->columns->order;
	size_t most_series = 0, last_values = SIZE_MAX;
	SKID_VEC_EACH(section, &table->sections->list)
		most_series = SKID_MAX(most_series, section->series_count);
	struct step *steps = sorter->steps.items = calloc(columns->count * (most_series + 1) + 1, sizeof(*steps));
	if (!steps)
		return false;
	size_t count = 0;
	/* Of rows with equal figures, a caller comes before its callee. */
	bool wants_depth = columns->items[0].metric && table->options.children;
	for (const struct skid_column *column = columns->items; column < columns->items + columns->count; column++) {
		if (column->key && wants_depth)
			steps[count++] = (struct step){ 0 };
		wants_depth &= !column->key;
		bool of_sample = column->key && column->key->of_sample;
		if (of_sample && count && steps[count - 1].sample_keys) {
			steps[count - 1].sample_keys++;
			continue;
		}
		last_values = of_sample ? count : last_values;
		for (size_t i = 0; i < (column->key ? 1 : most_series); i++)
			steps[count++] = (struct step){ *column, i, .sample_keys = of_sample };
	}
	if (last_values != SIZE_MAX)
		steps[last_values].ends_values = true;
	sorter->steps.count = count;
	return true;
}

static void rank_places(void *context, size_t index, SKID_UNUSED unsigned worker)
{
	struct sorter *sorter = context;
	struct step *step = &sorter->steps.items[index];
	if (!step->column.key || !step->column.key->of_place)
		return;
	step->ranks = skid_ranks_of_places(sorter->table, step->column.key);
	if (!step->ranks)
		sorter->failed = true;
}

static size_t end_of_step(const struct step *step, const struct skid_interned *values, size_t start)
{
	if (step->ends_values)
		return values->size - SKID_DESCRIPTION_TAIL;
	const char *at = values->text + start;
	for (size_t i = 0; i < step->sample_keys; i++)
		at = skid_description_skip(at);
	return (size_t)(at - values->text);
}

static void fetch_values(const struct sorter *sorter, const struct step *step, struct run run)
{
	struct skid_sorted *entries = sorter->entries + run.first;
	const struct skid_interned *all = sorter->table->values;
	for (size_t i = 0; i < run.count; i++) {
		if (i % ROWS_AT_ONCE == 0) {
			for (size_t later = i; later < SKID_MIN(i + ROWS_AT_ONCE, run.count); later++)
				__builtin_prefetch(all[entries[later].extra].text + run.offset);
		}
		const struct skid_interned *values = &all[entries[i].extra];
		entries[i].word = skid_description_word(values->text + run.offset,
							end_of_step(step, values, run.start) - run.offset);
	}
}

static void fetch_figures(const struct sorter *sorter, const struct step *step, struct run run)
{
	const struct skid_ranking *table = sorter->table;
	struct skid_sorted *entries = sorter->entries + run.first;
	size_t count = table->sections->list.items[table->rows.items[entries->item].section].series_count;
	size_t first = table->options.first_series < count ? table->options.first_series : 0;
	size_t series = step->series ? step->series - (step->series <= first) : first;
	for (size_t i = 0; i < run.count; i++) {
		const struct skid_row *row = &table->rows.items[entries[i].item];
		entries[i].word = series < count ? ~step->column.metric->of(skid_row_cell(table, row, series)) : 0;
	}
}

static void fetch_words(const struct sorter *sorter, struct run run)
{
	const struct step *step = &sorter->steps.items[run.step];
	if (step->sample_keys) {
		fetch_values(sorter, step, run);
	} else if (step->column.metric) {
		fetch_figures(sorter, step, run);
	} else {
		for (struct skid_sorted *entry = sorter->entries + run.first; run.count--; entry++) {
			const struct skid_row *row = &sorter->table->rows.items[entry->item];
			entry->word = !step->ranks
					      ? row->depth
					      : step->ranks[step->column.key->at_source ? row->source : row->location];
		}
	}
}

/* No value starts with another, so all rows of a tie end a step at the same word. */
static void move_to_next_word(const struct sorter *sorter, struct run *run)
{
	const struct step *step = &sorter->steps.items[run->step];
	run->has_words = false;
	if (step->sample_keys) {
		size_t end = end_of_step(step, &sorter->table->values[sorter->entries[run->first].extra], run->start);
		run->offset += sizeof(uint64_t);
		if (run->offset < end)
			return;
		run->start = run->offset = (uint32_t)end;
	}
	run->step++;
}

/* Orders @run by the first bits that tell its rows apart, and lists the ties. False when out of memory. */
static bool split(const struct sorter *sorter, struct run run, run_list *ties)
{
	uint32_t ends[SKID_RADIX_BUCKETS];
	size_t buckets = 0;
	while (buckets < 2 && run.step < sorter->steps.count) {
		if (!run.has_words)
			fetch_words(sorter, run);
		buckets = skid_radix_split(sorter->entries + run.first, sorter->scratch + run.first, run.count, ends);
		run.has_words = true;
		if (buckets < 2)
			move_to_next_word(sorter, &run);
	}
	if (!SKID_VEC_RESERVE(ties, buckets))
		return false;
	for (uint32_t i = 0, first = 0; buckets > 1 && i < buckets; first = ends[i++]) {
		struct run *tie = &ties->items[ties->count];
		*tie = run;
		tie->first += first;
		tie->count = ends[i] - first;
		ties->count += tie->count > 1;
	}
	return true;
}

static bool leave_for_next_round(struct sorter *sorter, struct run run)
{
	SKID_LOCKED(&sorter->lock);
	return SKID_VEC_PUSH(&sorter->next_round, run);
}

/* Small ties would each wait for memory, so it is fetched for all of them at once. */
static void prefetch_rows(const struct sorter *sorter, struct run run)
{
	for (const struct skid_sorted *entry = sorter->entries + run.first; run.count--; entry++) {
		const struct skid_interned *values = &sorter->table->values[entry->extra];
		__builtin_prefetch(&sorter->table->rows.items[entry->item], 0, 2);
		__builtin_prefetch(values->text + run.offset, 0, 2);
		__builtin_prefetch(values->text + values->size, 0, 2);
	}
}

static void order_run(void *context, size_t index, SKID_UNUSED unsigned worker)
{
	struct sorter *sorter = context;
	struct run whole = sorter->round.items[index];
	SKID_AUTO(skid_vec) run_list ties = { 0 };
	if (whole.count < LEAST_FOR_THREADS)
		prefetch_rows(sorter, whole);
	bool done = split(sorter, whole, &ties);
	while (done && ties.count) {
		struct run tie = ties.items[--ties.count];
		bool shared = whole.count >= LEAST_FOR_THREADS && tie.count >= LEAST_TO_SHARE;
		done = shared ? leave_for_next_round(sorter, tie) : split(sorter, tie, &ties);
	}
	if (!done)
		sorter->failed = true;
}

static int longest_first(const void *left, const void *right)
{
	return SKID_COMPARE(((const struct run *)right)->count, ((const struct run *)left)->count);
}

static bool list_sections(struct sorter *sorter)
{
	const struct skid_ranking *table = sorter->table;
	size_t sections = table->sections->list.count;
	if (!sections)
		return true;
	if (!SKID_VEC_RESERVE(&sorter->next_round, sections))
		return false;
	struct run *runs = sorter->next_round.items;
	for (size_t i = 0; i < sections; i++)
		runs[i] = (struct run){ .first = (uint32_t)table->section_starts[i] };
	for (uint32_t i = 0; i < table->rows.count; i++) {
		struct run *run = &runs[table->rows.items[i].section];
		sorter->entries[run->first + run->count++] = (struct skid_sorted){ 0, i, table->rows.items[i].values };
	}
	for (size_t i = 0; i < sections; i++) {
		if (runs[i].count > 1)
			runs[sorter->next_round.count++] = runs[i];
	}
	return true;
}

static void gather_rows(void *context, size_t job, SKID_UNUSED unsigned worker)
{
	const struct sorter *sorter = context;
	for (size_t i = job * ROWS_A_JOB; i < SKID_MIN((job + 1) * ROWS_A_JOB, sorter->table->rows.count); i++)
		sorter->sorted[i] = sorter->table->rows.items[sorter->entries[i].item];
}

bool skid_ranking_sort(struct skid_ranking *table)
{
	size_t count = table->rows.count;
	unsigned threads = count < LEAST_FOR_THREADS || !table->describer ? 1 : table->describer->input->threads;
	SKID_AUTO(sorter)
	struct sorter sorter = { table, .entries = skid_big_realloc(NULL, count, sizeof(*sorter.entries)),
				 .scratch = skid_big_realloc(NULL, count, sizeof(*sorter.scratch)),
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!sorter.entries || !sorter.scratch || !plan_steps(&sorter) || !list_sections(&sorter))
		return false;
	skid_parallel_for(threads, sorter.steps.count, rank_places, &sorter);
	while (sorter.next_round.count && !sorter.failed) {
		run_list spare = sorter.round;
		sorter.round = sorter.next_round;
		sorter.next_round = (run_list){ spare.items, 0, spare.capacity };
		SKID_VEC_SORT(&sorter.round, longest_first);
		skid_parallel_for(threads, sorter.round.count, order_run, &sorter);
	}
	free(SKID_TAKE(sorter.scratch));
	sorter.sorted = sorter.failed ? NULL : skid_big_realloc(NULL, count, sizeof(*sorter.sorted));
	if (!sorter.sorted)
		return false;
	skid_parallel_for(threads, (count + ROWS_A_JOB - 1) / ROWS_A_JOB, gather_rows, &sorter);
	free(table->rows.items);
	table->rows.items = sorter.sorted;
	table->rows.capacity = count;
	return true;
}
