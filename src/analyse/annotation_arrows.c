/* annotation_arrows.c: gives jumps their lanes. All jumps to one target share a lane, and short ones choose first. */
#include "analyse/annotation.h"

enum {
	MAX_ARROW_ROWS = 4096 /* Nobody follows a longer one, and the bound keeps the work linear. */
};

struct arrow {
	size_t first, last, target;
};

static int compare_lengths(const void *left, const void *right)
{
	const struct arrow *a = left, *b = right;
	return SKID_COMPARE(a->last - a->first, b->last - b->first) ?: SKID_COMPARE(a->target, b->target);
}

/* Gives the bit of the nearest lane that was free, or 0. */
static uint8_t take_lane(struct skid_annotation *annotation, const struct arrow *arrow)
{
	uint8_t taken = 0;
	for (size_t i = arrow->first; i <= arrow->last && taken != UINT8_MAX; i++)
		taken |= annotation->rows[i].arrows.above | annotation->rows[i].arrows.below;
	uint8_t lane = (uint8_t)(~taken & (taken + 1));
	for (size_t i = arrow->first; lane && i < arrow->last; i++) {
		annotation->rows[i].arrows.below |= lane;
		annotation->rows[i + 1].arrows.above |= lane;
	}
	annotation->lanes = SKID_MAX(annotation->lanes, (unsigned)__builtin_ffs(lane));
	return lane;
}

bool skid_annotation_add_arrows(struct skid_annotation *annotation)
{
	struct skid_annotation_row *rows = annotation->rows;
	SKID_AUTO(skid_heap) struct arrow *arrows = calloc(annotation->row_count, sizeof(*arrows));
	SKID_AUTO(skid_heap) uint8_t *lane_to = calloc(annotation->row_count, sizeof(*lane_to));
	if (!arrows || !lane_to)
		return false;
	for (size_t i = 0; i < annotation->row_count; i++)
		arrows[i] = (struct arrow){ i, i, i };
	for (size_t i = 0; i < annotation->row_count; i++) {
		if (rows[i].target_row == SIZE_MAX)
			continue;
		struct arrow *arrow = &arrows[rows[i].target_row];
		arrow->first = SKID_MIN(arrow->first, i);
		arrow->last = SKID_MAX(arrow->last, i);
	}
	size_t count = 0;
	for (size_t i = 0; i < annotation->row_count; i++) {
		if (arrows[i].first != arrows[i].last && arrows[i].last - arrows[i].first <= MAX_ARROW_ROWS)
			arrows[count++] = arrows[i];
	}
	qsort(arrows, count, sizeof(*arrows), compare_lengths);
	for (size_t i = 0; i < count; i++)
		lane_to[arrows[i].target] = take_lane(annotation, &arrows[i]);
	for (size_t i = 0; i < annotation->row_count; i++)
		rows[i].arrows.joined = lane_to[i] | (rows[i].target_row == SIZE_MAX ? 0 : lane_to[rows[i].target_row]);
	return true;
}
