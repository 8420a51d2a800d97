/*
 * Each worker has a tally. One that fills up is merged into the shared, named tree and starts again.
 * Other workers soon wait for one that is busy, so most of that is done early, in small steps.
 */
#include "profile/collect.h"

#include "base/workers.h"
#include "profile/tally.h"

enum {
	/* Powers of two. A tree has room for the deepest stack. */
	MIN_TREE_NODES = 4 * SKID_MAX_STACK_FRAMES,
	MAX_TREE_NODES = 1 << (SKID_TALLY_ID_BITS - 1),
	NODES_A_STEP = 512,
};

struct collector {
	const struct skid_collect_options *options;
	const struct skid_input *input;
	uint32_t tree_nodes;
	bool merges_early;
	struct skid_tally *tallies[SKID_MAX_THREADS]; /* Each is made by its worker's first sample. */
	pthread_mutex_t lock; /* For what follows. */
	struct skid_merger merger;
	struct skid_site_counter sites;
	bool failed;
};

/* Called with the lock held, which it drops. */
static bool merge(struct collector *collector, struct skid_tally *tally, bool with_weights)
{
	struct skid_raw_tree *tree = &tally->tree;
	bool merged = !collector->failed && skid_merger_add(&collector->merger, &tree, 1) &&
		      (!with_weights || skid_merger_weigh(&collector->merger, tree));
	collector->failed = !merged;
	pthread_mutex_unlock(&collector->lock);
	return merged;
}

static bool merge_if_due(struct collector *collector, struct skid_tally *tally)
{
	if (tally->tree.count < skid_tally_limit(tally))
		return !collector->merges_early ||
		       (skid_tally_complete(tally) &&
			(pthread_mutex_trylock(&collector->lock) || merge(collector, tally, false)));
	if (!skid_tally_complete(tally))
		return false;
	pthread_mutex_lock(&collector->lock);
	bool merged = merge(collector, tally, true);
	skid_tally_clear(tally);
	return merged;
}

/* Gives a tally that has room for any sample, or NULL when out of memory. */
static SKID_COLD struct skid_tally *make_room(struct collector *collector, unsigned worker)
{
	struct skid_tally **tally = &collector->tallies[worker];
	if (!*tally)
		*tally = skid_tally_new(collector->input, collector->options, worker, collector->tree_nodes);
	else if (!merge_if_due(collector, *tally))
		return NULL;
	if (*tally)
		(*tally)->next_merge = SKID_MIN((*tally)->tree.count + NODES_A_STEP, skid_tally_limit(*tally));
	return *tally;
}

SKID_INLINE struct skid_tally *tally_with_room(struct collector *collector, unsigned worker)
{
	struct skid_tally *tally = collector->tallies[worker];
	return SKID_LIKELY(tally && tally->tree.count < tally->next_merge) ? tally : make_room(collector, worker);
}

static struct skid_error *on_sample(void *context, unsigned worker, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct skid_tally *tally = tally_with_room(context, worker);
	bool added = tally &&
		     (tally->options.view ? skid_tally_add_branches(tally, hit) : skid_tally_add_sample(tally, hit));
	return added ? NULL : skid_error_nomem();
}

static struct skid_error *on_placed_samples(void *context, unsigned worker, const struct skid_hit *hit,
					    struct skid_placed_sample *samples, size_t count)
{
	struct skid_tally *tally = tally_with_room(context, worker);
	return tally && skid_tally_add_placed(tally, hit, samples, count) ? NULL : skid_error_nomem();
}

static void free_tallies(struct collector *collector)
{
	for (size_t i = 0; i < SKID_COUNT(collector->tallies); i++)
		skid_tally_free(SKID_TAKE(collector->tallies[i]));
}

static bool add_counts(struct skid_map *sums, const struct skid_map *counts)
{
	SKID_MAP_EACH(count, counts) {
		struct skid_map_entry *sum = skid_map_insert(sums, count->key, count->subkey);
		if (!sum)
			return false;
		sum->number += count->number;
	}
	return true;
}

static void collector_cleanup(struct collector *collector)
{
	free_tallies(collector);
	skid_merger_cleanup(&collector->merger);
	skid_site_counter_cleanup(&collector->sites);
	pthread_mutex_destroy(&collector->lock);
}

static bool finish(struct collector *collector)
{
	collector->merger.places.threads = collector->input->threads;
	struct skid_raw_tree *trees[SKID_MAX_THREADS];
	size_t count = 0;
	for (size_t i = 0; i < SKID_COUNT(collector->tallies); i++) {
		if (!collector->tallies[i])
			continue;
		collector->failed |= !skid_tally_complete(collector->tallies[i]);
		trees[count++] = &collector->tallies[i]->tree;
		collector->failed |=
			!add_counts(&collector->merger.places.profile->dropped, &collector->tallies[i]->dropped);
		collector->failed |= !skid_sites_merge(&collector->sites, &collector->tallies[i]->sites);
	}
	if (collector->failed || !skid_merger_add(&collector->merger, trees, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (!skid_merger_weigh(&collector->merger, trees[i]))
			return false;
	}
	free_tallies(collector);
	skid_sites_finish(&collector->sites, collector->merger.places.profile);
	return skid_merger_finish(&collector->merger);
}

/* Many threads get smaller trees, so that together they take little more memory than a few would. */
static uint32_t tree_nodes_for(unsigned threads)
{
	uint32_t nodes = MAX_TREE_NODES;
	while (nodes > MIN_TREE_NODES && nodes * threads > 4 * MAX_TREE_NODES)
		nodes /= 2;
	return nodes;
}

struct skid_error *skid_profile_collect(struct skid_input *input, const struct skid_collect_options *options,
					struct skid_profile **out)
{
	SKID_AUTO(skid_profile) struct skid_profile *profile = calloc(1, sizeof(*profile));
	if (!profile)
		return skid_error_nomem();
	/* With any detail, naming is slow, and is best left until there is enough for all threads. */
	bool merges_early = !options->detail;
	SKID_AUTO(collector)
	struct collector collector = {
		.options = options,
		.input = input,
		.tree_nodes = tree_nodes_for(input->threads),
		.merges_early = merges_early,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.merger.places = { profile, input->binaries, input->symbolizer, options->detail,
				   .threads = merges_early ? 1 : input->threads },
	};
	struct skid_consumer consumer = { &collector, .sample = on_sample };
	if (!options->view && !options->filter && options->scope < SKID_SCOPE_CPU && !options->without_places &&
	    !options->with_moments && !options->by_latency)
		consumer.placed_samples = on_placed_samples;
	struct skid_error *err = skid_input_run(input, &consumer);
	if (!finish(&collector))
		return err ? err : skid_error_nomem();
	*out = SKID_TAKE(profile);
	return err;
}
