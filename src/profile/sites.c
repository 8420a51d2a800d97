/*
 * Records hold only taken branches. But control ran straight from each target to the next source, so every branch in
 * between was reached and not taken. Until the end, `fell_through` holds how many such blocks start at a site.
 */
#include "profile/sites.h"

#include "abi/branch.h"

/* The site moves at the next call. */
static struct skid_branch_site *site_at(struct skid_site_counter *counter, uint32_t binary, uint64_t offset)
{
	struct skid_map_entry *entry = skid_map_insert(&counter->index, binary, offset);
	if (entry && !entry->number &&
	    SKID_VEC_PUSH(&counter->sites, (struct skid_branch_site){ .binary = binary, .offset = offset }))
		entry->number = counter->sites.count;
	return entry && entry->number ? &counter->sites.items[entry->number - 1] : NULL;
}

bool skid_sites_count(struct skid_site_counter *counter, struct skid_resolver *resolver, const struct skid_hit *hit)
{
	const struct skid_branch *branches = hit->sample.branches;
	for (size_t i = 0; i < hit->sample.branch_count; i++) {
		struct skid_frame source = skid_resolve_branch_end(resolver, hit, branches[i].from), start = { 0 };
		if (skid_attr_has_blocks(&hit->event->attr) && i + 1 < hit->sample.branch_count)
			start = skid_resolve_branch_end(resolver, hit, branches[i + 1].to);
		struct skid_branch_site *site = site_at(counter, source.binary ? source.binary->id : 0, source.offset);
		if (!site)
			return false;
		uint64_t flags = branches[i].flags;
		site->mispredicted += flags & SKID_BRANCH_MISPREDICTED;
		site->judged += (flags & (SKID_BRANCH_MISPREDICTED | SKID_BRANCH_PREDICTED)) != 0;
		site->cycles += skid_branch_cycles(flags);
		site->timed += skid_branch_cycles(flags) != 0;
		if (!skid_is_block(&start, &source))
			continue;
		site->taken++;
		if (!(site = site_at(counter, start.binary->id, start.offset)))
			return false;
		site->fell_through++;
	}
	return true;
}

bool skid_sites_merge(struct skid_site_counter *sum, const struct skid_site_counter *part)
{
	SKID_VEC_EACH(added, &part->sites) {
		struct skid_branch_site *site = site_at(sum, added->binary, added->offset);
		if (!site)
			return false;
		site->taken += added->taken;
		site->fell_through += added->fell_through;
		site->mispredicted += added->mispredicted;
		site->judged += added->judged;
		site->cycles += added->cycles;
		site->timed += added->timed;
	}
	return true;
}

static int compare_sites(const void *left, const void *right)
{
	const struct skid_branch_site *a = left, *b = right;
	return a->binary != b->binary ? SKID_COMPARE(a->binary, b->binary) : SKID_COMPARE(a->offset, b->offset);
}

void skid_sites_finish(struct skid_site_counter *counter, struct skid_profile *profile)
{
	if (!counter->sites.count)
		return;
	SKID_VEC_SORT(&counter->sites, compare_sites);
	uint64_t open_blocks = 0;
	SKID_VEC_EACH(site, &counter->sites) {
		open_blocks = open_blocks + site->fell_through - site->taken;
		site->fell_through = open_blocks;
	}
	profile->sites = SKID_TAKE(counter->sites.items);
	SKID_VEC_EACH(location, &profile->locations) {
		struct skid_branch_site key = { location->binary ? location->binary->id : 0,
						.offset = location->offset };
		location->site = bsearch(&key, profile->sites, counter->sites.count, sizeof(key), compare_sites);
	}
}

void skid_site_counter_cleanup(struct skid_site_counter *counter)
{
	skid_map_cleanup(&counter->index);
	SKID_VEC_FREE(&counter->sites);
}
