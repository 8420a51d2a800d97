#include "analyse/table.h"

#include "analyse/description.h"
#include "analyse/sorter.h"

/* The row of a class of locations, if `context` is the one being summed. */
struct recent_row {
	uint32_t context, row;
};

struct builder {
	struct skid_ranking *table;
	struct skid_classes classes, source_classes;
	bool has_parts, has_nodes;
	uint32_t *values_by_context; /* NULL where each has its description. */
	SKID_VEC(uint32_t) users; /* How many contexts have each of those values. */
	uint32_t cell_count;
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
	free(builder->values_by_context);
	SKID_VEC_FREE(&builder->users);
	skid_map_cleanup(&builder->row_by_key);
	free(builder->recent);
	SKID_VEC_FREE(&builder->open_ends);
}

/* Whether no two contexts share rows: the table has all keys that were described, and a section for each event. */
static bool descriptions_serve(const struct skid_ranking *table)
{
	const struct skid_describer *describer = table->describer;
	size_t matched = 0;
	for (size_t i = 0; describer && i < table->columns->key_count; i++) {
		const struct skid_key *key = table->columns->keys[i];
		if (key->of_sample && (matched == describer->keys.count || describer->keys.items[matched++] != key))
			return false;
	}
	return describer && matched == describer->keys.count &&
	       describer->input->header->events.count == table->sections->list.count;
}

static uint32_t own_values_of(struct skid_ranking *table, const struct skid_context *context, struct skid_buf *bytes)
{
	bytes->size = 0;
	for (size_t i = 0; i < table->columns->key_count; i++) {
		const struct skid_key *key = table->columns->keys[i];
		if (!key->of_sample)
			continue;
		const char *value = skid_describer_find(table->describer, table->profile, context->description, key);
		skid_buf_add(bytes, value, (size_t)(skid_description_skip(value) - value));
	}
	skid_buf_u64(bytes, table->sections->by_event[context->event].section);
	return bytes->failed ? SKID_NO_ID : skid_intern_add(&table->own_values, bytes->data, bytes->size);
}

static bool find_values(struct builder *builder)
{
	struct skid_ranking *table = builder->table;
	table->values = table->profile->descriptions.by_id.items;
	if (descriptions_serve(table))
		return true;
	size_t count = table->profile->contexts.count;
	SKID_AUTO(skid_buf) struct skid_buf bytes = { 0 };
	builder->values_by_context = calloc(count + 1, sizeof(*builder->values_by_context));
	for (size_t i = 0; builder->values_by_context && i < count; i++) {
		uint32_t id = own_values_of(table, &table->profile->contexts.items[i], &bytes);
		if (id == SKID_NO_ID || (id == builder->users.count && !SKID_VEC_PUSH(&builder->users, 0)))
			return false;
		builder->users.items[id]++;
		builder->values_by_context[i] = id;
	}
	skid_intern_seal(&table->own_values);
	table->values = table->own_values.by_id.items;
	return builder->values_by_context;
}

static uint32_t new_row(struct builder *builder, uint32_t location)
{
	struct skid_ranking *table = builder->table;
	size_t series = table->sections->list.items[builder->place.section].series_count;
	size_t words = series * table->words_a_cell;
	struct skid_row row = { builder->place.section, builder->values, location, .cells = builder->cell_count,
				.depth = UINT32_MAX };
	if (builder->cell_count + series >= UINT32_MAX || !SKID_VEC_RESERVE(&table->cell_words, words) ||
	    !SKID_VEC_PUSH(&table->rows, row))
		return SKID_NO_ID;
	memset(&table->cell_words.items[table->cell_words.count], 0, words * sizeof(*table->cell_words.items));
	table->cell_words.count += words;
	builder->cell_count += (uint32_t)series;
	while (builder->has_nodes && table->row_nodes.count <= row.cells) {
		struct skid_row_nodes none = { .stacks.first = SKID_NO_ID, .frames.first = SKID_NO_ID };
		if (!SKID_VEC_PUSH(&table->row_nodes, none))
			return SKID_NO_ID;
	}
	return (uint32_t)table->rows.count - 1;
}

static uint32_t find_row(struct builder *builder, uint32_t location, uint64_t class)
{
	if (!builder->has_siblings)
		return new_row(builder, location);
	struct skid_map_entry *entry = skid_map_insert(&builder->row_by_key, builder->values, class);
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

static struct skid_cell *cell_of(const struct builder *builder, const struct skid_row *row)
{
	return (struct skid_cell *)skid_row_cell(builder->table, row, builder->place.series);
}

static void add_self(const struct builder *builder, struct skid_cell *cell, struct skid_weight weight, unsigned cpumode)
{
	skid_weight_add(&cell->self, weight);
	if (!builder->has_parts)
		return;
	cell->parts->kernel += cpumode == PERF_RECORD_MISC_KERNEL ? weight.period : 0;
	cell->parts->guest_kernel += cpumode == PERF_RECORD_MISC_GUEST_KERNEL ? weight.period : 0;
	cell->parts->guest_user += cpumode == PERF_RECORD_MISC_GUEST_USER ? weight.period : 0;
	for (size_t i = 0; i < SKID_WEIGHT_PARTS; i++)
		cell->parts->weights[i] += builder->weights[i] * weight.samples;
}

static bool add_frame(struct builder *builder, uint32_t id, bool link)
{
	struct skid_ranking *table = builder->table;
	const struct skid_node *node = &table->profile->nodes[id];
	struct skid_row *row = row_at(builder, node->location);
	while (builder->open_ends.count && builder->open_ends.items[builder->open_ends.count - 1] <= id)
		builder->open_ends.count--;
	if (!row || (!table->options.without_depth && !SKID_VEC_PUSH(&builder->open_ends, node->end)))
		return false;

	/* A frame inside another of the same row is recursion, and its samples have been counted. */
	struct skid_row_nodes *own = &table->row_nodes.items[row->cells];
	if (id >= own->counted_until) {
		skid_weight_add(&cell_of(builder, row)->total, skid_node_total(table->profile, id));
		own->counted_until = node->end;
		row->depth = SKID_MIN(row->depth, (uint32_t)builder->open_ends.count);
	}
	if (link) {
		*(own->frames.first == SKID_NO_ID ? &own->frames.first : &table->next_frame[own->frames.last]) = id;
		own->frames.last = id;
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

	struct skid_cell *cell = cell_of(builder, row);
	struct skid_weight self = skid_node_self(table->profile, id);
	add_self(builder, cell, self, location->cpumode);
	if (!builder->has_nodes || id >= skid_row_nodes(table, row)->counted_until)
		skid_weight_add(&cell->total, self);
	if (link) {
		struct skid_row_nodes *own = &table->row_nodes.items[row->cells];
		bool empty = own->stacks.first == SKID_NO_ID;
		*(empty ? &own->stacks.first : &table->next_stack[nodes[own->stacks.last].stacks_before]) = id;
		own->stacks.last = id;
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
	struct skid_cell *cell = cell_of(builder, row);
	row->source = source;
	add_self(builder, cell, skid_node_self(table->profile, id), locations[target].cpumode);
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

static void start_context(struct builder *builder, uint32_t index)
{
	const struct skid_ranking *table = builder->table;
	const struct skid_context *context = &table->profile->contexts.items[index];
	builder->context = index + 1;
	builder->values = builder->values_by_context ? builder->values_by_context[index] : context->description;
	builder->place = table->sections->by_event[context->event];
	builder->has_siblings = builder->values_by_context && builder->users.items[builder->values] > 1;
	for (size_t i = 0; builder->has_parts && i < SKID_WEIGHT_PARTS; i++) {
		const struct skid_key *key = table->columns->summed[i];
		if (key)
			builder->weights[i] =
				skid_describer_value(table->describer, table->profile, context->description, key)
					.number;
	}
}

/* Contexts are in the order of their roots, so the nodes are visited in preorder. */
static bool add_contexts(struct builder *builder)
{
	struct skid_ranking *table = builder->table;
	/* Where there are many, each is a row or so, and growing would move them all. */
	size_t least = builder->values_by_context ? builder->users.count : table->profile->contexts.count;
	if (!SKID_VEC_RESERVE(&table->rows, least + least / 2) ||
	    !SKID_VEC_RESERVE(&table->cell_words, (least + least / 2) * table->words_a_cell))
		return false;
	for (uint32_t i = 0; i < table->profile->contexts.count; i++) {
		start_context(builder, i);
		const struct skid_context *context = &table->profile->contexts.items[i];
		if (!(skid_view_has_pairs(table->columns->view) ? add_pairs(builder, context)
								: add_context(builder, context)))
			return false;
	}
	return true;
}

struct skid_value skid_row_value(const struct skid_ranking *table, const struct skid_row *row,
				 const struct skid_key *key)
{
	if (key->of_place)
		return key->of_place(skid_row_key_location(table, row, key));
	const char *value = table->values[row->values].text;
	for (const struct skid_key *const *earlier = table->columns->keys; *earlier != key; earlier++)
		value = (*earlier)->of_sample ? skid_description_skip(value) : value;
	return skid_description_value(value);
}

static bool is_shown(const struct skid_ranking *table, const struct skid_row *row, const struct skid_key *parent)
{
	if (parent && !strcmp(skid_row_value(table, row, parent).text, "[other]"))
		return false;
	if (table->options.min_percent <= 0)
		return true;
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
	return !kept || skid_ranking_sort(table);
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
	builder.has_nodes = table->options.children || table->options.link_nodes;
	for (size_t i = 0; i < table->columns->order.count; i++)
		builder.has_parts |=
			table->columns->order.items[i].metric && table->columns->order.items[i].metric->reads_parts;
	table->words_a_cell =
		(sizeof(struct skid_cell) + builder.has_parts * sizeof(struct skid_cell_parts)) / sizeof(uint64_t);
	if (!builder.recent || !table->section_starts || !find_values(&builder) || !add_contexts(&builder))
		return skid_error_nomem();
	return keep_and_sort_rows(table) ? NULL : skid_error_nomem();
}

void skid_ranking_cleanup(struct skid_ranking *table)
{
	SKID_VEC_FREE(&table->rows);
	SKID_VEC_FREE(&table->cell_words);
	skid_intern_cleanup(&table->own_values);
	SKID_VEC_FREE(&table->row_nodes);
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
	struct skid_key_output output = { skid_row_value(table, row, key), .names = names, .full_paths = full_paths };
	skid_row_output(table, row, key, &output);
	key->print(out, &output);
}
