#include "profile/blend.h"

#include "profile/merge.h"

struct blender {
	struct skid_merger merger;
	struct skid_profile *out;
	/* Of the part being added. */
	struct skid_profile faded; /* It borrows all but its weights. */
	uint32_t *new_location; /* Plus one. */
	uint32_t *new_node;
};

static void drop_part(struct blender *blender)
{
	free(SKID_TAKE(blender->faded.weight_before));
	free(SKID_TAKE(blender->new_location));
	free(SKID_TAKE(blender->new_node));
}

static void blender_cleanup(struct blender *blender)
{
	drop_part(blender);
	skid_merger_cleanup(&blender->merger);
	skid_profile_free(blender->out);
}

/* Rounding the running sum, rather than each stack, leaves no bias against stacks that are light. */
static struct skid_weight *fade(const struct skid_blend_part *part)
{
	const struct skid_weight *before = part->profile->weight_before;
	uint32_t stacks = part->profile->nodes[part->profile->node_count].stacks_before;
	struct skid_weight *faded = calloc(stacks + 1UL, sizeof(*faded));
	for (uint32_t i = 0; faded && i < stacks; i++) {
		struct skid_weight own = skid_weight_minus(before[i + 1], before[i]);
		uint64_t samples = (uint64_t)((double)before[i + 1].samples * part->kept + part->phase);
		uint64_t kept = samples - faded[i].samples;
		uint64_t period = kept ? (uint64_t)((unsigned __int128)own.period * kept / own.samples) : 0;
		faded[i + 1] = (struct skid_weight){ samples, faded[i].period + period };
	}
	return faded;
}

static uint32_t location_of(struct blender *blender, uint32_t old)
{
	if (blender->new_location[old])
		return blender->new_location[old] - 1;
	struct skid_location location = blender->faded.locations.items[old];
	bool is_own = location.sampled == old;
	location.sampled = is_own ? SKID_NO_ID : location_of(blender, location.sampled);
	if (!is_own && location.sampled == SKID_NO_ID)
		return SKID_NO_ID;
	uint32_t id = skid_places_adopt(&blender->merger.places, location);
	blender->new_location[old] = id + 1;
	return id;
}

static bool add_context(struct blender *blender, const struct skid_context *context)
{
	const struct skid_profile *faded = &blender->faded;
	const struct skid_node *nodes = faded->nodes;
	for (uint32_t id = context->root; id < nodes[context->root].end;) {
		if (!skid_node_total(faded, id).samples) {
			id = nodes[id].end;
			continue;
		}
		uint32_t node, location = id == context->root ? 0 : location_of(blender, nodes[id].location);
		if (id == context->root)
			node = skid_merger_root(&blender->merger,
						&faded->descriptions.by_id.items[context->description]);
		else
			node = skid_trie_child(&blender->merger.tree, blender->new_node[nodes[id].parent], location);
		struct skid_weight self = skid_node_self(faded, id);
		if (location == SKID_NO_ID || node == SKID_NO_ID ||
		    (self.samples && !skid_merger_weigh_node(&blender->merger, node, self)))
			return false;
		blender->new_node[id++] = node;
	}
	return true;
}

static bool add_part(struct blender *blender, const struct skid_blend_part *part)
{
	const struct skid_profile *profile = part->profile;
	drop_part(blender);
	blender->faded = *profile;
	blender->faded.weight_before = fade(part);
	blender->new_location = calloc(profile->locations.count + 1, sizeof(*blender->new_location));
	blender->new_node = calloc(profile->node_count + 1UL, sizeof(*blender->new_node));
	if (!blender->faded.weight_before || !blender->new_location || !blender->new_node)
		return false;
	SKID_VEC_EACH(context, &profile->contexts) {
		if (!add_context(blender, context))
			return false;
	}
	SKID_MAP_EACH(dropped, &profile->dropped) {
		struct skid_map_entry *sum = skid_map_insert(&blender->out->dropped, dropped->key, dropped->subkey);
		if (!sum)
			return false;
		sum->number += (uint64_t)((double)dropped->number * part->kept + part->phase);
	}
	return true;
}

struct skid_error *skid_profile_blend(const struct skid_blend_part *parts, size_t count, struct skid_profile **out)
{
	SKID_AUTO(blender) struct blender blender = { .out = calloc(1, sizeof(*blender.out)) };
	blender.merger.places.profile = blender.out;
	bool is_sound = blender.out;
	for (size_t i = 0; is_sound && i < count; i++)
		is_sound = !parts[i].profile || add_part(&blender, &parts[i]);
	if (!is_sound || !skid_merger_finish(&blender.merger))
		return skid_error_nomem();
	*out = SKID_TAKE(blender.out);
	return NULL;
}
