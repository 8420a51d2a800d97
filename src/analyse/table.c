#include "analyse/table.h"

#include "analyse/sorter.h"

/* The row of a class of locations, if `context` is the one being summed. */
struct recent_row {
	uint32_t context, row;
};

struct builder {
	struct skid_ranking *table;
	struct skid_classes classes, source_classes;
	struct skid_intern sample_classes; /* The distinct combinations of the table's sample keys. */
	uint32_t *values_by_description; /* Where they start, plus one. */
	bool sums_weights;
	struct skid_map row_by_key;
	struct recent_row *recent;
	SKID_VEC(uint32_t) open_ends; /* Where each ancestor of the current node ends. */

	/* Of the context being summed. */
	uint32_t context, values;
	uint64_t weights[SKID_WEIGHT_PARTS]; /* Of each of its samples. */
	bool has_siblings; /* Another context has the same section and values, and so shares rows with it. */
	struct skid_event_place place;
};

static void builder_cleanup(struct builder *builder)
{
	skid_classes_cleanup(&builder->classes);
	skid_classes_cleanup(&builder->source_classes);
	skid_intern_cleanup(&builder->sample_classes);
	free(builder->values_by_description);
	skid_map_cleanup(&builder->row_by_key);
	free(builder->recent);
	SKID_VEC_FREE(&builder->open_ends);
}

/* Gives where the context's values start. Each key has a slot there, which a place key leaves empty. */
static uint32_t values_of(struct builder *builder, const struct skid_context *context)
{
	struct skid_ranking *table = builder->table;
	size_t count = table->columns->key_count;
	if (!SKID_VEC_RESERVE(&table->values, count + 1))
		return SKID_NO_ID;

	struct skid_sample_value *values = &table->values.items[table->values.count];
	struct skid_cursor in = skid_description_cursor(table->profile, context->description);
	for (size_t i = 0; i < count; i++) {
		struct skid_value value = { .text = "" };
		if (table->columns->keys[i]->of_sample)
			value = skid_description_next(&in);
		values[i] =
			(struct skid_sample_value){ *value.text ? skid_intern_string(&table->texts, value.text) : "",
						    value.number };
		if (!values[i].text)
			return SKID_NO_ID;
	}
	/* Descriptions are distinct already, unless they go on with keys that are only summed. */
	uint32_t *known = &builder->values_by_description[context->description];
	if (!*known && builder->sums_weights)
		*known = (uint32_t)((size_t)skid_intern_add(&builder->sample_classes, values, count * sizeof(*values)) *
					    count +
				    1);
	else if (!*known)
		*known = (uint32_t)table->values.count + 1;
	if (*known - 1 > table->values.count || table->values.count + count >= UINT32_MAX)
		return SKID_NO_ID;
	table->values.count += *known - 1 == table->values.count ? count : 0;
	return *known - 1;
}

static uint32_t new_row(struct builder *builder, uint32_t location)
{
	struct skid_ranking *table = builder->table;
	size_t series = table->sections->list.items[builder->place.section].series_count;
	struct skid_row row = {
		.section = builder->place.section,
		.values = builder->values,
		.location = location,
		.cells = (uint32_t)table->cells.count,
		.depth = UINT32_MAX,
		.stacks.first = SKID_NO_ID,
		.frames.first = SKID_NO_ID,
	};
	if (table->cells.count + series >= UINT32_MAX || !SKID_VEC_RESERVE(&table->cells, series) ||
	    !SKID_VEC_PUSH(&table->rows, row))
		return SKID_NO_ID;
	memset(&table->cells.items[table->cells.count], 0, series * sizeof(*table->cells.items));
	table->cells.count += series;
	return (uint32_t)table->rows.count - 1;
}

static uint32_t find_row(struct builder *builder, uint32_t location, uint64_t class)
{
	if (!builder->has_siblings)
		return new_row(builder, location);
	struct skid_map_entry *entry =
		skid_map_insert(&builder->row_by_key, (uint64_t)builder->place.section << 32 | builder->values, class);
	if (entry && !entry->number)
		entry->number = new_row(builder, location) + 1;
	return entry ? (uint32_t)entry->number - 1 : SKID_NO_ID;
}

/* The row moves at the next call. NULL when out of memory. */
SKID_INLINE struct skid_row *row_at(struct builder *builder, uint32_t location)
{
	uint32_t class = builder->classes.of_location[location];
	struct recent_row *recent = &builder->recent[class];
	if (recent->context != builder->context)
		*recent = (struct recent_row){ builder->context, find_row(builder, location, class) };
	return recent->row == SKID_NO_ID ? NULL : &builder->table->rows.items[recent->row];
}

static void add_self(struct skid_cell *cell, struct skid_weight weight, unsigned cpumode)
{
	skid_weight_add(&cell->self, weight);
	cell->kernel += cpumode == PERF_RECORD_MISC_KERNEL ? weight.period : 0;
	cell->guest_kernel += cpumode == PERF_RECORD_MISC_GUEST_KERNEL ? weight.period : 0;
	cell->guest_user += cpumode == PERF_RECORD_MISC_GUEST_USER ? weight.period : 0;
}

static bool add_frame(struct builder *builder, uint32_t id, bool link)
{
	struct skid_ranking *table = builder->table;
	const struct skid_node *node = &table->profile->nodes[id];
	struct skid_row *row = row_at(builder, node->location);
	while (builder->open_ends.count && builder->open_ends.items[builder->open_ends.count - 1] <= id)
		builder->open_ends.count--;
	if (!row || !SKID_VEC_PUSH(&builder->open_ends, node->end))
		return false;

	/* A frame inside another of the same row is recursion, and its samples have been counted. */
	if (id >= row->counted_until) {
		skid_weight_add(&table->cells.items[row->cells + builder->place.series].total,
				skid_node_total(table->profile, id));
		row->counted_until = node->end;
		row->depth = SKID_MIN(row->depth, (uint32_t)builder->open_ends.count);
	}
	if (link) {
		*(row->frames.first == SKID_NO_ID ? &row->frames.first : &table->next_frame[row->frames.last]) = id;
		row->frames.last = id;
		table->next_frame[id] = SKID_NO_ID;
	}
	return true;
}

static bool add_stack(struct builder *builder, uint32_t id, bool link)
{
	struct skid_ranking *table = builder->table;
	const struct skid_node *nodes = table->profile->nodes;
	const struct skid_location *location = &table->profile->locations.items[nodes[id].location];
	struct skid_row *row = row_at(builder, location->sampled);
	if (!row)
		return false;

	struct skid_cell *cell = &table->cells.items[row->cells + builder->place.series];
	add_self(cell, skid_node_self(table->profile, id), location->cpumode);
	for (size_t i = 0; i < SKID_WEIGHT_PARTS; i++)
		cell->weights[i] += builder->weights[i] * skid_node_self(table->profile, id).samples;
	if (id >= row->counted_until)
		skid_weight_add(&cell->total, skid_node_self(table->profile, id));
	if (link) {
		bool empty = row->stacks.first == SKID_NO_ID;
		*(empty ? &row->stacks.first : &table->next_stack[nodes[row->stacks.last].stacks_before]) = id;
		row->stacks.last = id;
		table->next_stack[nodes[id].stacks_before] = SKID_NO_ID;
	}
	return true;
}

static bool add_pair(struct builder *builder, uint32_t id)
{
	struct skid_ranking *table = builder->table;
	const struct skid_node *nodes = table->profile->nodes;
	const struct skid_location *locations = table->profile->locations.items;
	uint32_t source = nodes[nodes[id].parent].location, target = nodes[id].location;
	if (table->options.hide_unresolved && !(locations[source].function && locations[target].function))
		return true;
	uint64_t class =
		(uint64_t)builder->source_classes.of_location[source] << 32 | builder->classes.of_location[target];
	uint32_t index = find_row(builder, target, class);
	if (index == SKID_NO_ID)
		return false;
	struct skid_row *row = &table->rows.items[index];
	struct skid_cell *cell = &table->cells.items[row->cells + builder->place.series];
	row->source = source;
	add_self(cell, skid_node_self(table->profile, id), locations[target].cpumode);
	cell->total = cell->self;
	return true;
}

static bool add_pairs(struct builder *builder, const struct skid_context *context)
{
	const struct skid_node *nodes = builder->table->profile->nodes;
	builder->has_siblings = true; /* Pairs share rows even within a context. */
	for (uint32_t id = context->root + 1; id < nodes[context->root].end; id++) {
		if (nodes[id].parent != context->root && !add_pair(builder, id))
			return false;
	}
	return true;
}

static bool add_context(struct builder *builder, const struct skid_context *context)
{
	const struct skid_ranking *table = builder->table;
	const struct skid_node *nodes = table->profile->nodes;
	bool link = table->options.link_nodes && !builder->place.series;
	for (size_t i = 0; i < SKID_WEIGHT_PARTS; i++) {
		const struct skid_key *key = table->columns->summed[i];
		if (key)
			builder->weights[i] =
				skid_describer_value(table->describer, table->profile, context->description, key)
					.number;
	}
	for (uint32_t id = context->root + 1; id < nodes[context->root].end; id++) {
		if (table->options.hide_unresolved && !table->profile->locations.items[nodes[id].location].function)
			continue;
		if (table->options.children && !add_frame(builder, id, link))
			return false;
		if (nodes[id].stacks_before != nodes[id + 1].stacks_before && !add_stack(builder, id, link))
			return false;
	}
	return true;
}

/* Contexts are in the order of their roots, so the nodes are visited in preorder. */
static bool add_contexts(struct builder *builder)
{
	const struct skid_ranking *table = builder->table;
	const struct skid_context *contexts = table->profile->contexts.items;
	size_t count = table->profile->contexts.count;
	SKID_AUTO(skid_heap) uint32_t *values = calloc(count + 1, sizeof(*values));
	SKID_AUTO(skid_map) struct skid_map users = { 0 };
	for (size_t i = 0; values && i < count; i++) {
		values[i] = values_of(builder, &contexts[i]);
		struct skid_map_entry *entry =
			skid_map_insert(&users, table->sections->by_event[contexts[i].event].section, values[i]);
		if (values[i] == SKID_NO_ID || !entry)
			return false;
		entry->number++;
	}
	for (uint32_t i = 0; values && i < count; i++) {
		builder->context = i + 1;
		builder->values = values[i];
		builder->place = table->sections->by_event[contexts[i].event];
		builder->has_siblings = skid_map_find(&users, builder->place.section, values[i])->number > 1;
		if (!(skid_view_has_pairs(table->columns->view) ? add_pairs : add_context)(builder, &contexts[i]))
			return false;
	}
	return values;
}

struct skid_value skid_row_value(const struct skid_ranking *table, const struct skid_row *row,
				 const struct skid_key *key)
{
	if (key->of_place)
		return key->of_place(skid_row_key_location(table, row, key));
	size_t index = 0;
	while (table->columns->keys[index] != key)
		index++;
	const struct skid_sample_value *value = &table->values.items[row->values + index];
	return (struct skid_value){ value->text, .number = value->number };
}

enum {
	RANKED_KEYS = 5
};

/* A row in integers alone, each key by its rank. */
struct ranked_row {
	uint64_t figure;
	uint32_t section, index;
	uint32_t ranks[RANKED_KEYS];
};

struct ranked_value {
	struct skid_value value;
	uint32_t index;
};

static int compare_ranked_values(const void *left, const void *right)
{
	return skid_value_compare(left, right);
}

static int compare_ranked_rows(const void *left, const void *right)
{
	const struct ranked_row *a = left, *b = right;
	if (a->section != b->section || a->figure != b->figure)
		return a->section != b->section ? SKID_COMPARE(a->section, b->section)
						: SKID_COMPARE(b->figure, a->figure);
	size_t i = 0;
	while (i + 1 < RANKED_KEYS && a->ranks[i] == b->ranks[i])
		i++;
	return SKID_COMPARE(a->ranks[i], b->ranks[i]);
}

static bool rank_by_key(const struct skid_ranking *table, const struct skid_key *key, struct ranked_row *rows,
			size_t column)
{
	size_t count = key->of_place ? table->profile->locations.count : table->values.count, distinct = 0;
	SKID_AUTO(skid_heap) struct ranked_value *values = calloc(count, sizeof(*values));
	SKID_AUTO(skid_heap) uint32_t *ranks = calloc(count, sizeof(*ranks));
	if (!values || !ranks)
		return false;
	SKID_VEC_EACH(row, &table->rows) {
		uint32_t index = !key->of_place ? row->values : key->at_source ? row->source : row->location;
		if (!ranks[index]++)
			values[distinct++] = (struct ranked_value){ skid_row_value(table, row, key), index };
		rows[row - table->rows.items].ranks[column] = index;
	}
	qsort(values, distinct, sizeof(*values), compare_ranked_values);
	for (uint32_t i = 0, rank = 0; i < distinct; i++) {
		rank += i && skid_value_compare(&values[i - 1].value, &values[i].value);
		ranks[values[i].index] = rank;
	}
	for (size_t i = 0; i < table->rows.count; i++)
		rows[i].ranks[column] = ranks[rows[i].ranks[column]];
	return true;
}

/* Pairs far outnumber their ends, so each key's values are ordered once. False if the table is not of that shape. */
static bool sort_by_ranks(struct skid_ranking *table)
{
	const struct skid_column_list *columns = &table->columns->order;
	size_t count = table->rows.count, keys = table->columns->key_count;
	bool fits = skid_view_has_pairs(table->columns->view) && columns->items[0].metric && keys <= RANKED_KEYS &&
		    table->sections->series_count == table->sections->list.count;
	for (size_t i = 1; i <= keys; i++)
		fits = fits && i < columns->count && columns->items[i].key;
	SKID_AUTO(skid_heap) struct ranked_row *ranked = fits ? calloc(count, sizeof(*ranked)) : NULL;
	SKID_AUTO(skid_heap) struct skid_row *sorted = fits ? calloc(table->rows.capacity, sizeof(*sorted)) : NULL;
	if (!ranked || !sorted)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		const struct skid_row *row = &table->rows.items[i];
		ranked[i] = (struct ranked_row){ columns->items[0].metric->of(skid_row_cell(table, row, 0)),
						 row->section, .index = i };
	}
	for (size_t i = 0; i < keys; i++) {
		if (!rank_by_key(table, columns->items[i + 1].key, ranked, i))
			return false;
	}
	qsort(ranked, count, sizeof(*ranked), compare_ranked_rows);
	for (size_t i = 0; i < count; i++)
		sorted[i] = table->rows.items[ranked[i].index];
	free(table->rows.items);
	table->rows.items = SKID_TAKE(sorted);
	return true;
}

static bool is_shown(const struct skid_ranking *table, const struct skid_row *row, const struct skid_key *parent)
{
	if (parent && !strcmp(skid_row_value(table, row, parent).text, "[other]"))
		return false;
	const struct skid_section *section = &table->sections->list.items[row->section];
	for (size_t i = 0; i < section->series_count; i++) {
		uint64_t period = skid_row_cell(table, row, i)->total.period;
		if (skid_percent(period, section->series[i].whole.period) >= table->options.min_percent)
			return true;
	}
	return false;
}

static bool keep_and_sort_rows(struct skid_ranking *table)
{
	bool by_parent = table->options.hide_other_parent && skid_columns_have(&table->columns->order, "parent");
	const struct skid_key *parent = by_parent ? skid_key_named("parent") : NULL;
	size_t kept = 0;
	SKID_VEC_EACH(row, &table->rows) {
		if (is_shown(table, row, parent)) {
			table->section_starts[row->section + 1]++;
			table->rows.items[kept++] = *row;
		}
	}
	table->rows.count = kept;
	for (size_t i = 0; i < table->sections->list.count; i++)
		table->section_starts[i + 1] += table->section_starts[i];
	return !kept || sort_by_ranks(table) || skid_ranking_sort(table);
}

static struct skid_error *classify(const struct skid_ranking *table, bool at_source, struct skid_classes *classes)
{
	const struct skid_key *keys[SKID_MAX_COLUMNS];
	size_t count = 0;
	for (size_t i = 0; i < table->columns->key_count; i++) {
		if (table->columns->keys[i]->at_source == at_source)
			keys[count++] = table->columns->keys[i];
	}
	return skid_classes_build(classes, table->profile, keys, count);
}

struct skid_error *skid_ranking_build(struct skid_ranking *table)
{
	const struct skid_profile *profile = table->profile;
	SKID_AUTO(builder) struct builder builder = { .table = table };
	SKID_TRY(classify(table, false, &builder.classes));
	SKID_TRY(skid_view_has_pairs(table->columns->view) ? classify(table, true, &builder.source_classes) : NULL);
	builder.recent = calloc(builder.classes.example.count + 1, sizeof(*builder.recent));
	table->section_starts = calloc(table->sections->list.count + 1, sizeof(*table->section_starts));
	if (table->options.link_nodes) {
		table->next_frame = calloc((size_t)profile->node_count + 1, sizeof(*table->next_frame));
		table->next_stack = calloc(profile->nodes[profile->node_count].stacks_before + 1, sizeof(uint32_t));
		if (!table->next_frame || !table->next_stack)
			return skid_error_nomem();
	}
	builder.values_by_description = calloc(profile->descriptions.by_id.count + 1, sizeof(uint32_t));
	for (size_t i = 0; i < SKID_WEIGHT_PARTS; i++)
		builder.sums_weights |= table->columns->summed[i] != NULL;
	if (!builder.recent || !builder.values_by_description || !table->section_starts || !add_contexts(&builder))
		return skid_error_nomem();
	return keep_and_sort_rows(table) ? NULL : skid_error_nomem();
}

void skid_ranking_cleanup(struct skid_ranking *table)
{
	SKID_VEC_FREE(&table->rows);
	SKID_VEC_FREE(&table->cells);
	SKID_VEC_FREE(&table->values);
	skid_intern_cleanup(&table->texts);
	free(table->section_starts);
	free(table->next_frame);
	free(table->next_stack);
}

void skid_ranking_want_names(const struct skid_ranking *table, struct skid_names *names)
{
	for (size_t i = 0; i < table->columns->key_count; i++) {
		const struct skid_key *key = table->columns->keys[i];
		for (size_t row = 0; key->shows_function && row < table->rows.count; row++)
			skid_names_want(names, skid_row_key_location(table, &table->rows.items[row], key));
	}
}

void skid_row_print_key(struct skid_buf *out, const struct skid_ranking *table, const struct skid_row *row,
			const struct skid_key *key, const struct skid_names *names, bool full_paths)
{
	struct skid_key_output output = {
		.value = skid_row_value(table, row, key),
		.location = skid_row_key_location(table, row, key),
		.names = names,
		.describer = table->describer,
		.samples = key->scope == SKID_SCOPE_SAMPLE ? skid_row_cell(table, row, 0)->self.samples : 0,
		.full_paths = full_paths,
	};
	key->print(out, &output);
}
