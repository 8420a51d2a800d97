#include "analyse/stacks.h"

#include "analyse/flame.h"
#include "analyse/pairing.h"

/* What makes a label one of its own. It has no padding, since its bytes are a key. */
struct identity {
	const char *name, *binary, *file;
	uint64_t offset;
	uint32_t line, owner; /* The latter is a binary's id, or a process. */
	uint32_t tid, flags;
};

struct labeller {
	struct skid_stacks *stacks;
	enum skid_roots roots;
	enum skid_grain grain;
	struct skid_pairing pairing;
	struct skid_intern identities;
	struct skid_buf text;
	bool failed;
};

static void labeller_cleanup(struct labeller *labeller)
{
	skid_pairing_cleanup(&labeller->pairing);
	skid_intern_cleanup(&labeller->identities);
	skid_buf_cleanup(&labeller->text);
}

static struct skid_value value_of(const struct skid_analysis *analysis, const struct skid_context *context,
				  const char *key)
{
	return skid_describer_value(analysis->describer, analysis->profile, context->description, skid_key_named(key));
}

struct skid_thread_name skid_side_thread(const struct skid_side *side, const struct skid_context *context)
{
	return (struct skid_thread_name){ value_of(side->analysis, context, "comm").text,
					  (uint32_t)value_of(side->analysis, context, "tgid").number,
					  (uint32_t)value_of(side->analysis, context, "tid").number };
}

/* Interns the pending text. */
static const char *take_text(struct labeller *labeller)
{
	const char *text = skid_intern_string(&labeller->stacks->strings, skid_buf_string(&labeller->text));
	labeller->failed |= !text || labeller->text.failed;
	labeller->text.size = 0;
	return text ?: "";
}

static const char *safe_text(struct labeller *labeller, const char *text)
{
	skid_buf_name(&labeller->text, text);
	return take_text(labeller);
}

static uint32_t add_label(struct labeller *labeller, struct skid_label label, struct identity identity)
{
	struct skid_stacks *stacks = labeller->stacks;
	identity.name = label.name;
	identity.binary = label.binary;
	uint32_t id = skid_intern_add(&labeller->identities, &identity, sizeof(identity));
	if (id < stacks->labels.count) {
		struct skid_label *known = &stacks->labels.items[id];
		known->inlined &= label.inlined;
		known->kind = SKID_MAX(known->kind, label.kind);
		return id;
	}
	labeller->failed |= id == SKID_NO_ID || !SKID_VEC_PUSH(&stacks->labels, label);
	return id;
}

static uint32_t add_plain_label(struct labeller *labeller, const char *name, enum skid_label_kind kind, uint32_t pid,
				uint32_t tid)
{
	struct skid_label label = { safe_text(labeller, name), safe_text(labeller, ""), NULL, pid, tid, kind, false };
	return add_label(labeller, label, (struct identity){ .owner = pid, .tid = tid, .flags = 2 * kind });
}

static uint32_t label_context(struct labeller *labeller, const struct skid_side *side,
			      const struct skid_context *context)
{
	if (!skid_side_has(side, context))
		return SKID_NO_ID;
	if (labeller->roots == SKID_ROOTS_NONE)
		return SKID_NO_LABEL;
	struct skid_thread_name thread = skid_side_thread(side, context);
	if (labeller->roots == SKID_ROOTS_COMMANDS)
		thread.pid = thread.tid = 0;
	return add_plain_label(labeller, thread.command, SKID_LABEL_THREAD, thread.pid, thread.tid);
}

static enum skid_label_kind kind_of(const struct skid_location *location)
{
	if (!location->binary)
		return SKID_LABEL_GAP;
	enum skid_binary_kind kind = location->binary->identity.kind;
	if (kind == SKID_BINARY_KSYMBOL && location->function) {
		enum skid_thread_state state = skid_state_of_function(location->function);
		if (state == SKID_STATE_UNSAMPLED)
			return SKID_LABEL_GAP;
		if (state == SKID_STATE_BLOCKED || state == SKID_STATE_WAITING)
			return state == SKID_STATE_BLOCKED ? SKID_LABEL_BLOCKED : SKID_LABEL_WAITING;
	}
	return kind >= SKID_BINARY_KERNEL      ? SKID_LABEL_KERNEL
	       : kind == SKID_BINARY_ANONYMOUS ? SKID_LABEL_JIT
					       : SKID_LABEL_USER;
}

static uint32_t label_location(struct labeller *labeller, size_t side, const struct skid_location *location)
{
	struct skid_label label = { .location = location, .kind = kind_of(location), .inlined = location->inlined };
	bool is_paired = labeller->stacks->side_count > 1;
	struct skid_location shown = *location;
	if (is_paired) {
		shown.binary_name = skid_pairing_binary(&labeller->pairing, side, location);
		shown.size = 0; /* Offsets do not survive a rebuild. */
	}
	if (labeller->grain == SKID_GRAIN_BINARY)
		skid_buf_name(&labeller->text, shown.binary_name);
	else if (is_paired && location->function)
		skid_buf_puts(&labeller->text, skid_pairing_function(&labeller->pairing, side, location));
	else
		skid_names_label(&labeller->stacks->sides[side].analysis->names, &shown, &labeller->text);
	label.name = take_text(labeller);
	bool by_binary = labeller->grain == SKID_GRAIN_FUNCTION || labeller->grain == SKID_GRAIN_PLACE;
	label.binary = safe_text(labeller, by_binary && label.kind < SKID_LABEL_THREAD ? shown.binary_name : "");
	struct identity identity = { 0 };
	if (labeller->grain == SKID_GRAIN_PLACE)
		identity = (struct identity){ .file = location->file,
					      .offset = location->offset,
					      .line = location->line,
					      .owner = location->binary ? location->binary->id : 0,
					      .flags = location->inlined };
	return add_label(labeller, label, identity);
}

static bool label_side(struct labeller *labeller, size_t index)
{
	struct skid_side *side = &labeller->stacks->sides[index];
	const struct skid_profile *profile = side->profile;
	side->of_context = calloc(profile->contexts.count + 1, sizeof(*side->of_context));
	side->of_location = calloc(profile->locations.count + 1, sizeof(*side->of_location));
	if (!side->of_context || !side->of_location)
		return false;
	for (size_t i = 0; i < profile->contexts.count; i++)
		side->of_context[i] = label_context(labeller, side, &profile->contexts.items[i]);
	for (size_t i = 0; i < profile->locations.count; i++)
		side->of_location[i] = label_location(labeller, index, &profile->locations.items[i]);
	return !labeller->failed;
}

/* Of two ids in the table of identities. */
static int compare_identities(const void *left, const void *right, void *all)
{
	const struct skid_interned *keys = all;
	const struct identity *a = (const void *)keys[*(const uint32_t *)left].text;
	const struct identity *b = (const void *)keys[*(const uint32_t *)right].text;
	if (a->name != b->name)
		return strcmp(a->name, b->name);
	return strcmp(a->binary, b->binary) ?: strcmp(a->file ?: "", b->file ?: "") ?:
	       SKID_COMPARE(a->offset, b->offset) ?: SKID_COMPARE(a->line, b->line) ?:
	       SKID_COMPARE(a->owner, b->owner) ?: SKID_COMPARE(a->tid, b->tid) ?: SKID_COMPARE(a->flags, b->flags);
}

static void renumber(uint32_t *labels, size_t count, const uint32_t *new_id)
{
	for (size_t i = 0; i < count; i++)
		labels[i] = labels[i] < SKID_NO_LABEL ? new_id[labels[i]] : labels[i];
}

static bool sort_labels(struct labeller *labeller)
{
	struct skid_stacks *stacks = labeller->stacks;
	size_t count = stacks->labels.count;
	SKID_AUTO(skid_heap) uint32_t *order = calloc(count + 1, 2 * sizeof(*order));
	SKID_AUTO(skid_heap) struct skid_label *unsorted = calloc(count + 1, sizeof(*unsorted));
	if (!order || !unsorted)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		order[i] = i;
		unsorted[i] = stacks->labels.items[i];
	}
	qsort_r(order, count, sizeof(*order), compare_identities, labeller->identities.by_id.items);
	uint32_t *new_id = order + count;
	for (uint32_t i = 0; i < count; i++) {
		new_id[order[i]] = i;
		stacks->labels.items[i] = unsorted[order[i]];
	}
	for (struct skid_side *side = stacks->sides; side < stacks->sides + stacks->side_count; side++) {
		renumber(side->of_context, side->profile->contexts.count, new_id);
		renumber(side->of_location, side->profile->locations.count, new_id);
	}
	stacks->merged = new_id[stacks->merged];
	stacks->others = new_id[stacks->others];
	return true;
}

struct skid_error *skid_stacks_label(struct skid_stacks *stacks, enum skid_roots roots, enum skid_grain grain)
{
	SKID_AUTO(labeller) struct labeller labeller = { stacks, roots, .grain = grain };
	for (size_t i = 0; i < stacks->side_count; i++)
		stacks->sides[i].profile = stacks->sides[i].analysis->profile;
	if (stacks->side_count > 1) {
		SKID_TRY(skid_pairing_build(&labeller.pairing, stacks->sides[0].analysis, stacks->sides[1].analysis));
	} else {
		struct skid_names *names = &stacks->sides->analysis->names;
		SKID_VEC_EACH(location, &stacks->sides->profile->locations)
			skid_names_want(names, location);
		SKID_TRY(skid_names_resolve(names));
	}
	stacks->merged = add_plain_label(&labeller, "[merged]", SKID_LABEL_GAP, 0, 0);
	stacks->others = add_plain_label(&labeller, "[others]", SKID_LABEL_GAP, 0, 0);
	for (size_t i = 0; i < stacks->side_count; i++) {
		if (!label_side(&labeller, i))
			return skid_error_nomem();
	}
	return sort_labels(&labeller) ? NULL : skid_error_nomem();
}

void skid_stacks_cleanup(struct skid_stacks *stacks)
{
	for (size_t i = 0; i < SKID_MAX_SIDES; i++) {
		free(stacks->sides[i].of_context);
		free(stacks->sides[i].of_location);
	}
	SKID_VEC_FREE(&stacks->labels);
	skid_intern_cleanup(&stacks->strings);
}
