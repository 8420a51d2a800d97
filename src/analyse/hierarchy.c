#include "analyse/hierarchy.h"

static bool is_among(const struct skid_key *key, const struct skid_columns *columns, size_t first)
{
	while (first < columns->key_count && columns->keys[first] != key)
		first++;
	return first < columns->key_count;
}

/* Figures come first in a level, wherever they were asked for. */
static void choose_columns(struct skid_columns *level, const struct skid_columns *all, size_t first_key, size_t end_key)
{
	*level = *all;
	level->arena = (struct skid_arena){ 0 };
	level->key_count = end_key;
	level->order.count = level->shown.count = 0;
	for (const struct skid_column *column = all->order.items; column < all->order.items + all->order.count;
	     column++) {
		if (column->metric || is_among(column->key, level, 0))
			level->order.items[level->order.count++] = *column;
	}
	for (size_t i = 0; i < all->shown.count; i++) {
		if (all->shown.items[i].metric)
			level->shown.items[level->shown.count++] = all->shown.items[i];
	}
	for (size_t i = first_key; i < end_key; i++)
		level->shown.items[level->shown.count++] = (struct skid_column){ .key = all->keys[i] };
}

/* Bytes that are equal for rows, of any level, that the keys of @above cannot tell apart. */
static void identify(struct skid_buf *out, const struct skid_ranking *table, const struct skid_row *row,
		     const struct skid_columns *above)
{
	out->size = 0;
	skid_buf_u32(out, row->section);
	for (size_t i = 0; i < above->key_count; i++) {
		struct skid_value value = skid_row_value(table, row, above->keys[i]);
		if (above->keys[i]->of_sample) {
			skid_buf_add(out, value.text, strlen(value.text) + 1);
			value.text = NULL;
		}
		skid_buf_add(out, &value, sizeof(value));
	}
}

static bool find_parents(const struct skid_level *level, const struct skid_level *above, uint32_t *parents)
{
	SKID_AUTO(skid_intern) struct skid_intern identities = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf bytes = { 0 };
	SKID_VEC_EACH(row, &above->table.rows) {
		identify(&bytes, &above->table, row, &above->columns);
		if (bytes.failed || skid_intern_add(&identities, bytes.data, bytes.size) == SKID_NO_ID)
			return false;
	}
	for (size_t i = 0; i < level->table.rows.count; i++) {
		identify(&bytes, &level->table, &level->table.rows.items[i], &above->columns);
		parents[i] = skid_intern_find(&identities, bytes.data, bytes.size);
	}
	return !bytes.failed;
}

static bool link_to_parents(struct skid_level *level, const struct skid_level *above)
{
	size_t count = level->table.rows.count;
	SKID_AUTO(skid_heap) uint32_t *parents = calloc(count + 1, sizeof(*parents));
	uint32_t *starts = level->child_starts = calloc(above->table.rows.count + 2, sizeof(*starts));
	level->rows_by_parent = calloc(count + 1, sizeof(*level->rows_by_parent));
	if (!parents || !starts || !level->rows_by_parent || !find_parents(level, above, parents))
		return false;
	/* Each start is counted one place late, and moves into its own as the rows are placed. */
	for (size_t i = 0; i < count; i++) {
		if (parents[i] != SKID_NO_ID)
			starts[parents[i] + 2]++;
	}
	for (size_t i = 0; i < above->table.rows.count; i++)
		starts[i + 2] += starts[i + 1];
	for (uint32_t i = 0; i < count; i++) {
		if (parents[i] != SKID_NO_ID)
			level->rows_by_parent[starts[parents[i] + 1]++] = i;
	}
	return true;
}

struct skid_error *skid_hierarchy_build(struct skid_hierarchy *hierarchy, const struct skid_ranking *whole)
{
	const struct skid_columns *all = whole->columns;
	if (!all->key_count)
		return skid_error_hint(skid_error_new("a hierarchy needs a sort key"), "try --sort comm,dso,sym");
	hierarchy->levels = calloc(all->key_count, sizeof(*hierarchy->levels));
	if (!hierarchy->levels)
		return skid_error_nomem();
	for (size_t first = 0, end = 1; first < all->key_count; first = end++) {
		while (end < all->key_count && all->shares_level[end])
			end++;
		struct skid_level *level = &hierarchy->levels[hierarchy->count++];
		choose_columns(&level->columns, all, first, end);
		level->table = *whole;
		level->table.columns = &level->columns;
		level->table.options.link_nodes &= end == all->key_count;
		SKID_TRY(skid_ranking_build(&level->table));
		if (first && !link_to_parents(level, level - 1))
			return skid_error_nomem();
	}
	return NULL;
}

void skid_hierarchy_cleanup(struct skid_hierarchy *hierarchy)
{
	for (size_t i = 0; i < hierarchy->count; i++) {
		skid_ranking_cleanup(&hierarchy->levels[i].table);
		free(hierarchy->levels[i].child_starts);
		free(hierarchy->levels[i].rows_by_parent);
	}
	free(hierarchy->levels);
}
