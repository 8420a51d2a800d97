/*
 * Each worker counts samples in a prefix tree of raw places, small enough to stay in its cache, and names nothing.
 * A tree that fills up is merged into the shared, named one and starts again.
 */
#include "profile/collect.h"

#include "abi/branch.h"
#include "base/workers.h"
#include "profile/datum.h"
#include "profile/merge.h"
#include "profile/sites.h"
#include "profile/spans.h"

enum {
	/* Powers of two. A tree has room for the deepest stack. */
	MIN_TREE_NODES = 4 * SKID_MAX_STACK_FRAMES,
	MAX_TREE_NODES = 1 << 17,
	FIRST_SLOTS = 1 << 10,
	CACHED_CONTEXTS = 1024,
	CACHED_PAYLOADS = 1024,
	CACHED_PAIRS = 1 << 15,
	LARGEST_CACHED_PAYLOAD = 128,
	EXTRA_FRAMES = 2, /* "[truncated]" and the sample's own ip. */
};

struct cached_context {
	uint64_t task_serial;
	const struct skid_recorded_event *event; /* NULL in an empty entry. */
	uint32_t cpu, parent;
	uint64_t data_source;
};

struct cached_payload {
	struct cached_context context;
	size_t size;
	uint8_t bytes[LARGEST_CACHED_PAYLOAD];
};

struct cached_pair {
	uint64_t task_serial, first, second;
	uint32_t context, flags;
	uint32_t node; /* Plus one; 0 in an empty entry. */
};

/* One frame of the previous stack. */
struct step {
	uint64_t offset;
	uint32_t tag, node;
};

struct worker {
	struct skid_raw_tree tree;
	uint32_t *slots; /* A node's id + 1, or 0. */
	uint32_t slot_mask, capacity;
	struct skid_resolver *resolver;
	struct skid_buf description;
	struct skid_map dropped;
	struct skid_map flagged_contexts; /* By a sample's context and a branch's flags. */
	struct cached_pair *pairs;
	struct skid_site_counter sites;
	uint32_t previous_root;
	size_t previous_count;
	struct cached_context contexts[CACHED_CONTEXTS];
	struct cached_payload payloads[CACHED_PAYLOADS];
	bool merges_own, merges_callers; /* Whether offsets that are named alike may be counted as one. */
	struct skid_spans spans;
	struct step previous[SKID_MAX_STACK_FRAMES]; /* Outermost first. */
};

struct collector {
	struct skid_collect_options options;
	const struct skid_header *header;
	uint32_t tree_nodes;
	uint32_t cpu_mask; /* All ones if descriptions depend on the CPU. */
	uint64_t source_mask; /* Likewise, on the data source. */
	struct worker *workers[SKID_MAX_THREADS]; /* Each is made by its first sample. */
	pthread_mutex_t lock; /* For what follows. */
	struct skid_merger merger;
	struct skid_site_counter sites;
	bool failed;
};

bool skid_event_has_stacks(const struct skid_recorded_event *event)
{
	return event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

static void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	free(worker->tree.nodes);
	SKID_VEC_FREE(&worker->tree.moments);
	skid_intern_cleanup(&worker->tree.contexts);
	free(worker->slots);
	skid_map_cleanup(&worker->dropped);
	skid_map_cleanup(&worker->flagged_contexts);
	free(worker->pairs);
	skid_site_counter_cleanup(&worker->sites);
	skid_resolver_free(worker->resolver);
	skid_buf_cleanup(&worker->description);
	skid_spans_cleanup(&worker->spans);
	free(worker);
}

static struct worker *worker_new(const struct collector *collector)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	if (!worker)
		return NULL;
	unsigned detail = collector->options.detail;
	worker->spans.symbolizer = collector->merger.places.symbolizer;
	worker->spans.with_source = detail & (SKID_DETAIL_INLINE | SKID_DETAIL_LINE);
	worker->merges_callers = !(detail & SKID_DETAIL_OFFSET);
	worker->merges_own = !(detail & (SKID_DETAIL_OFFSET | SKID_DETAIL_SAMPLED_OFFSET));
	worker->capacity = collector->tree_nodes;
	worker->slot_mask = FIRST_SLOTS - 1;
	worker->tree.nodes = reallocarray(NULL, worker->capacity, sizeof(*worker->tree.nodes));
	worker->slots = calloc(2 * (size_t)worker->capacity, sizeof(*worker->slots));
	worker->resolver = skid_resolver_new(collector->header);
	bool has_pairs = skid_view_has_pairs(collector->options.view);
	worker->pairs = has_pairs ? reallocarray(NULL, CACHED_PAIRS, sizeof(*worker->pairs)) : NULL;
	if (worker->pairs) /* Pages from calloc() would fault twice: when read, and again when written. */
		explicit_bzero(worker->pairs, CACHED_PAIRS * sizeof(*worker->pairs));
	if (worker->tree.nodes && worker->slots && worker->resolver && (worker->pairs || !has_pairs))
		return worker;
	worker_free(worker);
	return NULL;
}

static bool merge_worker(struct collector *collector, struct worker *worker)
{
	SKID_LOCKED(&collector->lock);
	collector->failed = collector->failed ||
			    !skid_merger_add(&collector->merger, &(struct skid_raw_tree *){ &worker->tree }, 1);
	return !collector->failed;
}

/* Gives a worker that has room for any stack, or NULL when out of memory. */
static SKID_COLD struct worker *make_room(struct collector *collector, unsigned index)
{
	struct worker *worker = collector->workers[index];
	if (!worker)
		return collector->workers[index] = worker_new(collector);

	bool merged = merge_worker(collector, worker);
	worker->tree.count = 0;
	worker->previous_count = 0;
	skid_intern_cleanup(&worker->tree.contexts);
	worker->tree.contexts = (struct skid_intern){ 0 };
	memset(worker->slots, 0, ((size_t)worker->slot_mask + 1) * sizeof(*worker->slots));
	memset(worker->contexts, 0, sizeof(worker->contexts));
	for (size_t i = 0; i < CACHED_PAYLOADS; i++)
		worker->payloads[i].context.event = NULL;
	skid_map_cleanup(&worker->flagged_contexts);
	worker->flagged_contexts = (struct skid_map){ 0 };
	if (worker->pairs)
		memset(worker->pairs, 0, CACHED_PAIRS * sizeof(*worker->pairs));
	return merged ? worker : NULL;
}

static __attribute__((noinline)) uint32_t describe(const struct collector *collector, unsigned index,
						   const struct skid_hit *hit)
{
	struct worker *worker = collector->workers[index];
	struct skid_buf *bytes = &worker->description;
	bytes->size = 0;
	skid_buf_u32(bytes, hit->event->index);
	if (collector->options.describe)
		collector->options.describe(collector->options.context, index, worker->resolver, hit, bytes);
	if (bytes->failed)
		return SKID_NO_ID;
	return skid_intern_add(&worker->tree.contexts, bytes->data, bytes->size) | SKID_RAW_CONTEXT;
}

/* Tracepoints repeat their payloads, and comparing one costs far less than printing it. */
static __attribute__((noinline)) uint32_t describe_payload(const struct collector *collector, unsigned index,
							   const struct skid_hit *hit)
{
	struct skid_bytes raw = hit->sample.raw;
	if (!raw.size || raw.size > LARGEST_CACHED_PAYLOAD)
		return describe(collector, index, hit);
	struct cached_context key = { hit->task->serial, hit->event, .cpu = hit->sample.cpu };
	size_t slot = (skid_hash_bytes(raw.data, raw.size) + key.task_serial + key.cpu) % CACHED_PAYLOADS;
	struct cached_payload *cached = &collector->workers[index]->payloads[slot];
	if (cached->context.event == key.event && cached->context.task_serial == key.task_serial &&
	    cached->context.cpu == key.cpu && cached->size == raw.size && !memcmp(cached->bytes, raw.data, raw.size))
		return cached->context.parent;
	key.parent = describe(collector, index, hit);
	cached->context = key;
	cached->size = raw.size;
	memcpy(cached->bytes, raw.data, raw.size);
	return key.parent;
}

/* The parent of the sample's outermost frame. SKID_NO_ID when out of memory. */
SKID_INLINE uint32_t context_of(const struct collector *collector, struct worker *worker, unsigned index,
				const struct skid_hit *hit)
{
	uint64_t serial = hit->task->serial;
	uint32_t cpu = hit->sample.cpu & collector->cpu_mask;
	uint64_t source = hit->sample.data_source & collector->source_mask;
	uint64_t slot = serial + 29 * cpu + 101 * hit->event->index + (source * 0x9e3779b97f4a7c15 >> 40);
	struct cached_context *cached = &worker->contexts[slot % CACHED_CONTEXTS];
	if (SKID_LIKELY(cached->task_serial == serial && cached->event == hit->event && cached->cpu == cpu &&
			cached->data_source == source))
		return cached->parent;

	if (collector->options.scope == SKID_SCOPE_PAYLOAD)
		return (collector->source_mask ? describe : describe_payload)(collector, index, hit);
	uint32_t parent = describe(collector, index, hit);
	if (collector->options.scope != SKID_SCOPE_SAMPLE)
		*cached = (struct cached_context){ serial, hit->event, cpu, parent, source };
	return parent;
}

SKID_INLINE uint32_t tag_of(const struct skid_frame *frame)
{
	return (frame->binary ? frame->binary->id << SKID_TAG_BINARY_SHIFT : 0) | (frame->cpumode & SKID_TAG_CPUMODE) |
	       (frame->is_return ? SKID_TAG_RETURN : 0);
}

SKID_INLINE uint32_t *slot_of(const struct worker *worker, uint32_t parent, uint32_t tag, uint64_t offset)
{
	const struct skid_raw_node *nodes = worker->tree.nodes;
	size_t slot = skid_hash_pair(offset, (uint64_t)parent << 32 | tag) & worker->slot_mask;
	for (; worker->slots[slot]; slot = (slot + 1) & worker->slot_mask) {
		const struct skid_raw_node *node = &nodes[worker->slots[slot] - 1];
		if (SKID_LIKELY(node->offset == offset && node->tag == tag && node->parent == parent))
			break;
	}
	return &worker->slots[slot];
}

/* The index uses only as much of its memory as it needs, so that it stays in the CPU's cache. */
static SKID_COLD void widen_index(struct worker *worker)
{
	worker->slot_mask = worker->slot_mask * 2 + 1;
	memset(worker->slots, 0, ((size_t)worker->slot_mask + 1) * sizeof(*worker->slots));
	for (uint32_t id = 0; id < worker->tree.count; id++) {
		const struct skid_raw_node *node = &worker->tree.nodes[id];
		*slot_of(worker, node->parent, node->tag, node->offset) = id + 1;
	}
}

SKID_INLINE uint32_t child_of(struct worker *worker, uint32_t parent, uint32_t tag, uint64_t offset)
{
	uint32_t *slot = slot_of(worker, parent, tag, offset);
	if (SKID_LIKELY(*slot))
		return *slot - 1;
	uint32_t id = worker->tree.count++;
	worker->tree.nodes[id] = (struct skid_raw_node){ .offset = offset, .tag = tag, .parent = parent };
	*slot = id + 1;
	if (4 * id > worker->slot_mask && worker->slot_mask < worker->capacity)
		widen_index(worker);
	return id;
}

SKID_INLINE uint32_t child_at(struct worker *worker, uint32_t parent, uint32_t tag, const struct skid_frame *frame)
{
	bool merges = frame->binary && (frame->is_return ? worker->merges_callers : worker->merges_own);
	uint64_t offset = merges ? skid_span_start(&worker->spans, frame->binary, frame->offset) : frame->offset;
	return child_of(worker, parent, tag, offset);
}

/* A caller in no mapping is whatever a frame pointer led to. They count as one, or each would get a row. */
SKID_INLINE struct step step_of(const struct skid_stack *stack, size_t depth)
{
	const struct skid_frame *frame = &stack->frames[stack->count - 1 - depth];
	if (SKID_UNLIKELY(!frame->binary && frame != stack->frames))
		return (struct step){ .tag = tag_of(frame) | SKID_TAG_RETURN };
	return (struct step){ .offset = frame->offset, .tag = tag_of(frame) };
}

/* Gives the innermost node. The outer frames mostly repeat the previous stack's, and those need no probe. */
static uint32_t add_stack(struct worker *worker, uint32_t root, const struct skid_stack *stack)
{
	if (stack->end != SKID_STACK_COMPLETE)
		root = child_of(worker, root, SKID_TAG_TRUNCATED | PERF_RECORD_MISC_USER, 0);

	const struct skid_frame *outermost = &stack->frames[stack->count - 1];
	size_t comparable = root == worker->previous_root ? SKID_MIN(worker->previous_count, stack->count) : 0;
	size_t depth = 0;
	while (depth < comparable && worker->previous[depth].offset == step_of(stack, depth).offset &&
	       worker->previous[depth].tag == step_of(stack, depth).tag)
		depth++;

	uint32_t node = depth ? worker->previous[depth - 1].node : root;
	for (; depth < stack->count; depth++) {
		const struct skid_frame *frame = outermost - depth;
		struct step step = step_of(stack, depth);
		node = frame->binary ? child_at(worker, node, step.tag, frame)
				     : child_of(worker, node, step.tag, step.offset);
		step.node = node;
		worker->previous[depth] = step;
	}
	worker->previous_root = root;
	worker->previous_count = stack->count;
	return node;
}

static __attribute__((noinline)) uint32_t add_sample_with_stack(struct worker *worker, uint32_t root,
								const struct skid_hit *hit, size_t max_frames)
{
	struct skid_frame own = skid_resolve_ip(worker->resolver, hit);
	struct skid_stack stack = skid_resolve_stack(worker->resolver, hit, max_frames);
	if (!stack.count) {
		if (stack.end != SKID_STACK_COMPLETE)
			root = child_of(worker, root, SKID_TAG_TRUNCATED | PERF_RECORD_MISC_USER, 0);
		return child_at(worker, root, tag_of(&own), &own);
	}

	uint32_t node = add_stack(worker, root, &stack);
	bool has_ip = hit->event->attr.sample_type & PERF_SAMPLE_IP;
	if (!has_ip || (own.offset == stack.frames[0].offset && tag_of(&own) == tag_of(&stack.frames[0])))
		return node;
	return child_at(worker, node, tag_of(&own) | SKID_TAG_OWN_IP, &own);
}

SKID_INLINE struct skid_weight weight_of(const struct collector *collector, const struct skid_hit *hit)
{
	return (struct skid_weight){ 1,
				     collector->options.by_latency ? skid_hit_latency(hit) ?: 1 : hit->sample.period };
}

static bool count_in(struct skid_map *map, uint64_t key, uint64_t subkey, uint64_t amount)
{
	struct skid_map_entry *entry = skid_map_insert(map, key, subkey);
	if (entry)
		entry->number += amount;
	return entry;
}

static bool count_dropped(struct worker *worker, const struct skid_hit *hit, struct skid_weight weight)
{
	return count_in(&worker->dropped, hit->event->index, 0, weight.samples) &&
	       count_in(&worker->dropped, hit->event->index, 1, weight.period);
}

/* Sets the node of @pair. False when out of memory; a block that cannot be one gets no node. */
static bool add_pair(const struct collector *collector, unsigned index, const struct skid_hit *hit,
		     struct cached_pair *pair)
{
	struct worker *worker = collector->workers[index];
	struct skid_frame first = skid_resolve_branch_end(worker->resolver, hit, pair->first);
	struct skid_frame second = skid_resolve_branch_end(worker->resolver, hit, pair->second);
	if (collector->options.view == SKID_VIEW_BLOCKS && !skid_is_block(&first, &second))
		return true;
	struct skid_map_entry *context = skid_map_insert(&worker->flagged_contexts, pair->context, pair->flags);
	if (context && !context->number) {
		struct skid_hit one = *hit;
		one.sample.branches = &(struct skid_branch){ .flags = pair->flags };
		context->number = describe(collector, index, &one);
	}
	if (!context || context->number == SKID_NO_ID)
		return false;
	uint32_t outer = child_at(worker, (uint32_t)context->number, tag_of(&first), &first);
	pair->node = child_at(worker, outer, tag_of(&second), &second) + 1;
	/* What lies at an address of a JIT depends on the time, so such an entry must never match. */
	if ((first.binary && first.binary->identity.kind == SKID_BINARY_ANONYMOUS) ||
	    (second.binary && second.binary->identity.kind == SKID_BINARY_ANONYMOUS))
		pair->context = 0;
	return true;
}

/* Completes @key for one branch of the sample, and gives its place in the cache. */
SKID_INLINE struct cached_pair *pair_slot(const struct collector *collector, struct worker *worker,
					  const struct skid_hit *hit, size_t index, struct cached_pair *key)
{
	const struct skid_branch *branch = &hit->sample.branches[index];
	key->first = branch->from;
	key->second = branch->to;
	if (collector->options.view == SKID_VIEW_BLOCKS) {
		bool has_start = index + 1 < hit->sample.branch_count && skid_attr_has_blocks(&hit->event->attr);
		key->first = has_start ? branch[1].to : 0;
		key->second = branch->from;
	}
	key->flags = (uint32_t)(branch->flags & collector->options.branch_flags);
	return &worker->pairs[skid_hash_pair(key->first + key->task_serial, key->second << 24 ^ key->flags) %
			      CACHED_PAIRS];
}

static bool add_pairs(const struct collector *collector, unsigned index, const struct skid_hit *hit, bool kept)
{
	struct worker *worker = collector->workers[index];
	const struct skid_branch *branches = hit->sample.branches;
	bool of_blocks = collector->options.view == SKID_VIEW_BLOCKS;
	struct skid_hit plain = *hit;
	plain.sample.branches = &(struct skid_branch){ 0 };
	plain.sample.branch_count = 1;
	struct cached_pair key = { hit->task->serial, .context = context_of(collector, worker, index, &plain) };
	struct skid_weight dropped = { 0 };
	for (size_t i = 0; i < hit->sample.branch_count; i++)
		__builtin_prefetch(pair_slot(collector, worker, hit, i, &key));
	for (size_t i = 0; i < hit->sample.branch_count && key.context != SKID_NO_ID; i++) {
		struct skid_weight weight = { 1, of_blocks ? skid_branch_cycles(branches[i].flags) : 1 };
		if (!weight.period)
			continue;
		struct cached_pair *pair = pair_slot(collector, worker, hit, i, &key);
		if (kept && SKID_UNLIKELY(memcmp(pair, &key, offsetof(struct cached_pair, node)))) {
			*pair = key;
			if (!add_pair(collector, index, &plain, pair))
				return false;
		}
		skid_weight_add(kept && pair->node ? &worker->tree.nodes[pair->node - 1].weight : &dropped, weight);
	}
	return key.context != SKID_NO_ID && (!dropped.samples || count_dropped(worker, hit, dropped));
}

static bool add_history(const struct collector *collector, unsigned index, const struct skid_hit *hit)
{
	struct worker *worker = collector->workers[index];
	uint32_t root = context_of(collector, worker, index, hit);
	if (root == SKID_NO_ID)
		return false;
	struct skid_stack stack =
		skid_resolve_branch_history(worker->resolver, hit, collector->options.max_frames ?: 1);
	skid_weight_add(&worker->tree.nodes[add_stack(worker, root, &stack)].weight, weight_of(collector, hit));
	return true;
}

static struct skid_error *on_sample_with_branches(void *context, unsigned index, const struct skid_hit *hit,
						  SKID_UNUSED struct skid_buf *out)
{
	struct collector *collector = context;
	const struct skid_collect_options *options = &collector->options;
	struct worker *worker = collector->workers[index];
	if (!worker || worker->capacity - worker->tree.count < SKID_MAX_STACK_FRAMES + EXTRA_FRAMES)
		worker = make_room(collector, index);
	bool kept = !options->filter || skid_selection_keeps(options->filter, index, hit);
	if (!worker ||
	    (kept && options->detail & SKID_DETAIL_SITE && !skid_sites_count(&worker->sites, worker->resolver, hit)))
		return skid_error_nomem();
	bool added = skid_view_has_pairs(options->view) ? add_pairs(collector, index, hit, kept)
		     : kept				? add_history(collector, index, hit)
							: count_dropped(worker, hit, weight_of(collector, hit));
	return added ? NULL : skid_error_nomem();
}

static struct skid_error *on_sample(void *context, unsigned index, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct collector *collector = context;
	size_t max_frames = collector->options.max_frames;
	struct worker *worker = collector->workers[index];
	if (SKID_UNLIKELY(!worker || worker->capacity - worker->tree.count < max_frames + EXTRA_FRAMES)) {
		worker = make_room(collector, index);
		if (!worker)
			return skid_error_nomem();
	}

	if (collector->options.filter && !skid_selection_keeps(collector->options.filter, index, hit))
		return count_dropped(worker, hit, weight_of(collector, hit)) ? NULL : skid_error_nomem();

	uint32_t node = context_of(collector, worker, index, hit);
	if (SKID_UNLIKELY(node == SKID_NO_ID))
		return skid_error_nomem();
	if (max_frames && skid_event_has_stacks(hit->event)) {
		node = add_sample_with_stack(worker, node, hit, max_frames);
	} else {
		struct skid_frame own = skid_resolve_ip(worker->resolver, hit);
		node = child_at(worker, node, tag_of(&own), &own);
	}
	skid_weight_add(&worker->tree.nodes[node].weight, weight_of(collector, hit));
	if (collector->options.with_moments &&
	    !SKID_VEC_PUSH(&worker->tree.moments, (struct skid_moment){ hit->sample.time, hit->sample.period, node }))
		return skid_error_nomem();
	return NULL;
}

static void free_workers(struct collector *collector)
{
	for (size_t i = 0; i < SKID_COUNT(collector->workers); i++)
		worker_free(SKID_TAKE(collector->workers[i]));
}

static void collector_cleanup(struct collector *collector)
{
	free_workers(collector);
	skid_merger_cleanup(&collector->merger);
	skid_site_counter_cleanup(&collector->sites);
	pthread_mutex_destroy(&collector->lock);
}

static bool finish(struct collector *collector)
{
	struct skid_raw_tree *trees[SKID_MAX_THREADS];
	size_t count = 0;
	for (size_t i = 0; i < SKID_COUNT(collector->workers); i++) {
		if (!collector->workers[i])
			continue;
		trees[count++] = &collector->workers[i]->tree;
		struct skid_map *dropped = &collector->merger.places.profile->dropped;
		SKID_MAP_EACH(entry, &collector->workers[i]->dropped)
			collector->failed |= !count_in(dropped, entry->key, entry->subkey, entry->number);
		collector->failed |= !skid_sites_merge(&collector->sites, &collector->workers[i]->sites);
	}
	if (collector->failed || !skid_merger_add(&collector->merger, trees, count))
		return false;
	free_workers(collector);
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
	SKID_AUTO(collector)
	struct collector collector = {
		.options = *options,
		.header = input->header,
		.tree_nodes = tree_nodes_for(input->threads),
		.cpu_mask = options->scope == SKID_SCOPE_CPU ? UINT32_MAX : 0,
		.source_mask = options->by_source ? UINT64_MAX : 0,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.merger.places = { profile, input->binaries, input->symbolizer, options->detail,
				   .threads = input->threads },
	};
	collector.options.max_frames = SKID_MIN(options->max_frames, (size_t)SKID_MAX_STACK_FRAMES);

	struct skid_consumer consumer = { &collector, .sample = options->view ? on_sample_with_branches : on_sample };
	struct skid_error *err = skid_input_run(input, &consumer);
	if (!finish(&collector))
		return err ? err : skid_error_nomem();
	*out = SKID_TAKE(profile);
	return err;
}
