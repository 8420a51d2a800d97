#include "browse/focus.h"

enum {
	MAX_KEPT_TREES = 64
};

static void describe_task(SKID_UNUSED void *context, SKID_UNUSED unsigned worker,
			  SKID_UNUSED struct skid_resolver *resolver, const struct skid_hit *hit, struct skid_buf *out)
{
	struct skid_task_id id = { hit->task->pid, .tid = hit->task->tid };
	memcpy(id.comm, hit->task->comm, strnlen(hit->task->comm, sizeof(id.comm) - 1));
	skid_buf_add(out, &id, sizeof(id));
}

struct skid_collect_options skid_browsed_profile(const struct skid_header *header, size_t max_frames, unsigned detail)
{
	bool has_stacks = false;
	SKID_VEC_EACH(event, &header->events)
		has_stacks |= max_frames && skid_event_has_stacks(*event);
	return (struct skid_collect_options){ .max_frames = max_frames,
					      .detail = has_stacks ? detail : detail & ~SKID_DETAIL_INLINE,
					      .describe = describe_task };
}

static struct skid_task_id task_of(const struct skid_focus *focus, const struct skid_context *context)
{
	struct skid_task_id task;
	memcpy(&task, focus->whole->descriptions.by_id.items[context->description].text, sizeof(task));
	return task;
}

/* Keeps only what tells one @unit from another. */
static struct skid_task_id identity_of(const struct skid_task_id *task, enum skid_task_unit unit)
{
	struct skid_task_id id = { unit == SKID_BY_COMMAND ? 0 : task->pid,
				   .tid = unit == SKID_BY_THREAD ? task->tid : 0 };
	if (unit == SKID_BY_COMMAND)
		memcpy(id.comm, task->comm, sizeof(id.comm));
	return id;
}

static bool is_in_section(const struct skid_focus *focus, const struct skid_context *context)
{
	return focus->sections->by_event[context->event].section == focus->zoom.section;
}

static bool is_in_zoom(const struct skid_focus *focus, const struct skid_context *context)
{
	const struct skid_zoom *zoom = &focus->zoom;
	struct skid_task_id task = task_of(focus, context), own = identity_of(&task, zoom->unit);
	struct skid_task_id wanted = identity_of(&zoom->task, zoom->unit);
	return is_in_section(focus, context) && (!zoom->on_task || !memcmp(&own, &wanted, sizeof(own)));
}

unsigned skid_focus_state(const struct skid_focus *focus, const struct skid_location *location)
{
	enum skid_thread_state state =
		focus->is_wall && location->function ? skid_state_of_function(location->function) : SKID_STATE_RUNNING;
	return state == SKID_STATE_BLOCKED ? 1 : state == SKID_STATE_WAITING ? 2 : 0;
}

static bool split_by_state(struct skid_focus *focus)
{
	const struct skid_profile *profile = focus->whole;
	const struct skid_node *nodes = profile->nodes;
	for (unsigned state = 0; state < SKID_SHOWN_STATES; state++) {
		struct skid_weight *before = calloc(nodes[profile->node_count].stacks_before + 1UL, sizeof(*before));
		if (!(focus->state_weights[state] = before))
			return false;
		for (uint32_t id = 0; id < profile->node_count; id++) {
			if (nodes[id].stacks_before == nodes[id + 1].stacks_before)
				continue;
			before[1] = before[0];
			before++;
			if (skid_focus_state(focus, &profile->locations.items[nodes[id].location]) == state)
				skid_weight_add(before, skid_node_self(profile, id));
		}
	}
	return true;
}

static bool prepare(struct skid_focus *focus)
{
	SKID_AUTO(skid_error)
	struct skid_error *err = skid_classes_build(&focus->classes, focus->whole,
						    &(const struct skid_key *){ &skid_coarse_function_key }, 1);
	focus->functions = err ? NULL : calloc(focus->classes.example.count + 1, sizeof(*focus->functions));
	return focus->functions && (!focus->is_wall || split_by_state(focus));
}

static uint64_t self_period(const struct skid_cell *cell)
{
	return cell->self.period;
}

/* Fills in the functions' weights or, with a @state, their shares of that. */
static bool rank(struct skid_focus *focus, const struct skid_profile *profile, unsigned state)
{
	static const struct skid_quantity self = { "overhead", .of = self_period };
	static const struct skid_columns columns = {
		.order = { { { .metric = &self }, { .key = &skid_coarse_function_key } }, 2 },
		.keys = { &skid_coarse_function_key },
		.key_count = 1,
	};
	SKID_AUTO(skid_ranking) struct skid_ranking own = { 0 };
	bool is_unzoomed = state == SKID_SHOWN_STATES && !focus->zoom.on_task && !focus->zoom.on_state;
	struct skid_ranking *table = is_unzoomed ? &focus->unzoomed : &own;
	SKID_AUTO(skid_error) struct skid_error *err = NULL;
	if (!table->columns || focus->unzoomed_section != focus->zoom.section) {
		skid_ranking_cleanup(table);
		*table = (struct skid_ranking){ profile, .sections = focus->sections, .columns = &columns,
						.options = { .children = skid_focus_has_stacks(focus),
							     .without_depth = true } };
		err = skid_ranking_build(table);
		focus->unzoomed_section = is_unzoomed ? focus->zoom.section : focus->unzoomed_section;
	}
	for (size_t i = 0; !err && i < table->rows.count; i++) {
		const struct skid_cell *cell = skid_row_cell(table, &table->rows.items[i], 0);
		uint32_t class = focus->classes.of_location[table->rows.items[i].location];
		struct skid_function *function = &focus->functions[class];
		if (state < SKID_SHOWN_STATES) {
			function->by_state[state] = cell->total.period;
		} else if (cell->total.samples) {
			focus->truncated += skid_focus_location(focus, class)->truncated ? cell->total.samples : 0;
			function->self = cell->self;
			function->total = cell->total;
			if (!SKID_VEC_PUSH(&focus->ranked, class))
				return false;
		}
	}
	return !err;
}

static struct skid_weight add_context(const struct skid_focus *focus, const struct skid_context *context,
				      uint64_t by_state[SKID_SHOWN_STATES])
{
	struct skid_profile part = focus->profile;
	for (unsigned state = 0; focus->is_wall && state < SKID_SHOWN_STATES; state++) {
		part.weight_before = focus->state_weights[state];
		if (!focus->zoom.on_state || focus->zoom.state == state)
			by_state[state] += skid_node_total(&part, context->root).period;
	}
	return skid_node_total(&focus->profile, context->root);
}

static void drop_trees(struct skid_focus *focus)
{
	SKID_MAP_EACH(entry, &focus->trees)
		skid_lazy_tree_free(entry->pointer);
	skid_map_cleanup(&focus->trees);
	focus->trees = (struct skid_map){ 0 };
}

static bool narrow(struct skid_focus *focus)
{
	SKID_VEC_FREE(&focus->profile.contexts);
	focus->profile = *focus->whole;
	memset(&focus->profile.contexts, 0, sizeof(focus->profile.contexts));
	if (focus->zoom.on_state)
		focus->profile.weight_before = focus->state_weights[focus->zoom.state];
	SKID_VEC_EACH(context, &focus->whole->contexts) {
		if (!is_in_zoom(focus, context))
			continue;
		skid_weight_add(&focus->weight, add_context(focus, context, focus->by_state));
		if (!SKID_VEC_PUSH(&focus->profile.contexts, *context))
			return false;
	}
	if (!focus->zoom.on_task && !focus->zoom.on_state && focus->zoom.section < focus->sections->list.count)
		focus->weight = focus->sections->list.items[focus->zoom.section].series->whole;
	struct skid_profile part = focus->profile;
	for (unsigned state = 0; focus->is_wall && state < SKID_SHOWN_STATES; state++) {
		part.weight_before = focus->state_weights[state];
		if (focus->by_state[state] && !rank(focus, &part, state))
			return false;
	}
	return rank(focus, &focus->profile, SKID_SHOWN_STATES);
}

void skid_focus_zoom(struct skid_focus *focus, const struct skid_zoom *zoom)
{
	drop_trees(focus);
	SKID_VEC_EACH(class, &focus->ranked) {
		struct skid_function *function = &focus->functions[*class];
		*function = (struct skid_function){ function->label, .key = function->key };
	}
	focus->zoom = *zoom;
	focus->ranked.count = focus->truncated = 0;
	focus->weight = (struct skid_weight){ 0 };
	memset(focus->by_state, 0, sizeof(focus->by_state));
	focus->failed = focus->failed || (!focus->functions && !prepare(focus)) || !narrow(focus);
}

void skid_focus_cleanup(struct skid_focus *focus)
{
	drop_trees(focus);
	skid_ranking_cleanup(&focus->unzoomed);
	skid_classes_cleanup(&focus->classes);
	free(focus->functions);
	for (unsigned state = 0; state < SKID_SHOWN_STATES; state++)
		free(focus->state_weights[state]);
	skid_arena_cleanup(&focus->labels);
	SKID_VEC_FREE(&focus->profile.contexts);
	SKID_VEC_FREE(&focus->ranked);
}

const char *skid_focus_label(struct skid_focus *focus, uint32_t class)
{
	struct skid_function *function = &focus->functions[class];
	if (function->label)
		return function->label;
	const struct skid_location *location = skid_focus_location(focus, class);
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	if (location->function)
		skid_print_name(&text, location->function, focus->name_style);
	else
		skid_names_label(NULL, location, &text);
	function->label = skid_arena_strdup(&focus->labels, skid_buf_string(&text));
	focus->failed |= text.failed || !function->label;
	return function->label ?: "";
}

uint64_t skid_focus_key(struct skid_focus *focus, uint32_t class)
{
	struct skid_function *function = &focus->functions[class];
	if (!function->key) {
		struct skid_value value = skid_coarse_function_key.of_place(skid_focus_location(focus, class));
		uint64_t names = skid_hash_pair(value.text ? skid_hash_bytes(value.text, strlen(value.text)) : 0,
						skid_hash_bytes(value.owner, strlen(value.owner)));
		function->key = skid_hash_pair(names, value.number << 4 ^ value.mode);
	}
	return function->key;
}

struct skid_call skid_focus_expand(struct skid_focus *focus, struct skid_lazy_tree *tree, uint32_t index)
{
	focus->failed = focus->failed || !tree || !skid_lazy_tree_expand(tree, index);
	return focus->failed ? (struct skid_call){ 0 } : skid_lazy_tree_call(tree, index);
}

struct skid_lazy_tree *skid_focus_tree(struct skid_focus *focus, uint32_t class, bool inward)
{
	if (focus->trees.count >= MAX_KEPT_TREES && !skid_map_find(&focus->trees, class, inward))
		drop_trees(focus);
	struct skid_map_entry *entry = focus->failed ? NULL : skid_map_insert(&focus->trees, class, inward);
	if (entry && !entry->pointer)
		entry->pointer = skid_lazy_tree_new(&focus->profile, &focus->classes, class, inward);
	return entry ? entry->pointer : NULL;
}

static int compare_shares(const void *left, const void *right)
{
	const struct skid_share *a = left, *b = right;
	return SKID_COMPARE(b->weight.period, a->weight.period)
		       ?: a->binary_name ? strcmp(a->binary_name, b->binary_name)
					 : SKID_COMPARE(a->task.tid, b->task.tid) ?: strcmp(a->task.comm, b->task.comm);
}

/* The share that @identity stands for, which is added if it is new. NULL when out of memory. */
static struct skid_share *share_of(struct skid_focus *focus, skid_shares *shares, struct skid_intern *index,
				   const void *identity, size_t size)
{
	uint32_t id = skid_intern_add(index, identity, size);
	focus->failed |= id == SKID_NO_ID || (id == shares->count && !SKID_VEC_PUSH(shares, (struct skid_share){ 0 }));
	return focus->failed ? NULL : &shares->items[id];
}

void skid_focus_tasks(struct skid_focus *focus, enum skid_task_unit unit, skid_shares *out)
{
	SKID_AUTO(skid_intern) struct skid_intern index = { 0 };
	SKID_AUTO(skid_map) struct skid_map seen = { 0 }; /* By share: its threads, and what its name weighs. */
	out->count = 0;
	SKID_VEC_EACH(context, &focus->whole->contexts) {
		if (!is_in_section(focus, context) || !skid_node_total(&focus->profile, context->root).samples)
			continue;
		const struct skid_task_id task = task_of(focus, context);
		struct skid_task_id identity = identity_of(&task, unit);
		struct skid_share *share = share_of(focus, out, &index, &identity, sizeof(identity));
		struct skid_map_entry *entry = share ? skid_map_insert(&seen, share - out->items, task.tid) : NULL;
		if (entry) {
			share->members += !entry->number++;
			entry = skid_map_insert(&seen, share - out->items, UINT64_MAX);
		}
		if ((focus->failed |= !entry))
			return;
		struct skid_weight weight = add_context(focus, context, share->by_state);
		skid_weight_add(&share->weight, weight);
		/* A thread goes by the name under which it did most, and a process by its main thread's. */
		uint64_t claim = (uint64_t)(task.pid == task.tid) << 63 | weight.samples;
		if (claim > entry->number) {
			entry->number = claim;
			share->task = task;
		}
	}
	SKID_VEC_SORT(out, compare_shares);
}

void skid_focus_binaries(struct skid_focus *focus, skid_shares *out)
{
	SKID_AUTO(skid_intern) struct skid_intern index = { 0 };
	out->count = 0;
	SKID_VEC_EACH(class, &focus->ranked) {
		const struct skid_location *location = skid_focus_location(focus, *class);
		struct skid_weight self = focus->functions[*class].self;
		struct skid_share *share = share_of(focus, out, &index, &location->binary_name, sizeof(char *));
		if (!share)
			return;
		share->binary_name = location->binary_name;
		share->members += self.samples > 0;
		share->by_state[skid_focus_state(focus, location)] += self.period;
		skid_weight_add(&share->weight, self);
	}
	SKID_VEC_SORT(out, compare_shares);
}
