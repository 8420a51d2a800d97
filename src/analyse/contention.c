#include "analyse/contention.h"

#include "analyse/access_log.h"

enum {
	LONGEST_LINE = 2 * SKID_CACHE_LINE,
	LEAST_SHOWN = 1000, /* One part in this many of all contention. */
	LEAST_FOR_VERDICT = 10, /* Likewise, of what can be explained in a line. */
};

#define NOBODY 0
#define SEVERAL UINT64_MAX

/* Whether nobody, several, or else which one. */
static void note_party(uint64_t *who, uint64_t party)
{
	*who = *who == NOBODY || *who == party ? party : SEVERAL;
}

/* Accesses that differ at most in their latency. */
struct group {
	uint32_t line, offset;
	uint16_t cpu;
	const struct skid_actor *actor;
	const struct skid_region *region;
	struct skid_touches touches;
};

struct candidate {
	uint64_t space, position, contended;
};

struct finder {
	struct skid_access_logs logs;
	struct skid_contention *out;
	uint64_t line_size;
	struct skid_map lines; /* By space and position: first its contention, then its rank. */
	SKID_VEC(struct candidate) ranking;
	SKID_VEC(struct group) groups;
};

static void finder_cleanup(struct finder *finder)
{
	skid_access_logs_cleanup(&finder->logs);
	skid_map_cleanup(&finder->lines);
	SKID_VEC_FREE(&finder->ranking);
	SKID_VEC_FREE(&finder->groups);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return SKID_COMPARE(b->contended, a->contended) ?: SKID_COMPARE(a->space, b->space) ?: SKID_COMPARE(a->position, b->position);
}

static bool rank_lines(struct finder *finder)
{
	struct skid_contention *out = finder->out;
	SKID_AUTO(skid_map) struct skid_map contended = { 0 };
	for (unsigned i = 0; i < finder->logs.input->threads; i++) {
		const struct skid_access_log *log = &finder->logs.of_worker[i];
		SKID_VEC_EACH(access, &log->accesses) {
			if (!(access->touches & out->options.ranked))
				continue;
			struct skid_map_entry *line =
				skid_map_insert(&contended, skid_log_region(log, access->region)->space,
						access->position & -finder->line_size);
			if (!line)
				return false;
			line->number++;
			out->whole.contended++;
			out->whole.contended_cycles += access->cycles;
		}
	}
	out->contended_lines = contended.count;
	SKID_MAP_EACH(line, &contended) {
		if ((out->options.show_all || line->number * LEAST_SHOWN >= out->whole.contended) &&
		    !SKID_VEC_PUSH(&finder->ranking, (struct candidate){ line->key, line->subkey, line->number }))
			return false;
	}
	SKID_VEC_SORT(&finder->ranking, compare_candidates);
	SKID_VEC_EACH(candidate, &finder->ranking) {
		struct skid_map_entry *line = skid_map_insert(&finder->lines, candidate->space, candidate->position);
		if (!line)
			return false;
		line->number = candidate - finder->ranking.items;
	}
	return true;
}

static bool group_accesses(struct finder *finder, const struct skid_access_log *log)
{
	SKID_AUTO(skid_map) struct skid_map known = { 0 };
	SKID_VEC_EACH(access, &log->accesses) {
		const struct skid_region *region = skid_log_region(log, access->region);
		const struct skid_map_entry *line =
			skid_map_find(&finder->lines, region->space, access->position & -finder->line_size);
		if (!line)
			continue;
		uint32_t offset = (uint32_t)(access->position & (finder->line_size - 1));
		struct skid_map_entry *entry = skid_map_insert(&known, line->number << 32 | offset << 16 | access->cpu,
							       (uint64_t)access->actor << 32 | access->region);
		if (!entry)
			return false;
		if (!entry->number) {
			struct group group = { (uint32_t)line->number, offset, access->cpu,
					       skid_log_actor(log, access->actor), .region = region };
			if (!SKID_VEC_PUSH(&finder->groups, group))
				return false;
			entry->number = finder->groups.count;
		}
		struct skid_touches *touches = &finder->groups.items[entry->number - 1].touches;
		skid_touches_add(touches, access->touches, 1);
		if (access->touches & finder->out->options.ranked) {
			touches->contended++;
			touches->contended_cycles += access->cycles;
		}
	}
	return true;
}

static int compare_by(const struct group *a, const struct group *b, unsigned keys)
{
	const struct skid_actor *x = a->actor, *y = b->actor;
	int order = SKID_COMPARE(a->line, b->line) ?: SKID_COMPARE(a->offset, b->offset);
	if (!order && keys & SKID_BY_PROCESS)
		order = SKID_COMPARE(x->pid, y->pid);
	if (!order && keys & SKID_BY_THREAD)
		order = SKID_COMPARE(x->tid, y->tid);
	if (!order && keys & (SKID_BY_BINARY | SKID_BY_INSTRUCTION))
		order = SKID_COMPARE(x->binary ? x->binary->id : 0, y->binary ? y->binary->id : 0);
	if (!order && keys & SKID_BY_INSTRUCTION)
		order = SKID_COMPARE(x->offset, y->offset);
	return order;
}

/* The last steps only make the order the same in every run. */
static int compare_groups(const void *left, const void *right, void *keys)
{
	const struct group *a = *(const struct group *const *)left, *b = *(const struct group *const *)right;
	return compare_by(a, b, *(unsigned *)keys) ?: compare_by(a, b, UINT32_MAX) ?: SKID_COMPARE(a->region->bias, b->region->bias)
		?: strcmp(a->actor->comm, b->actor->comm);
}

/* A locked load is half of an atomic update. */
static bool writes(const struct group *group)
{
	return group->touches.counts[SKID_TOUCH_STORE] || group->touches.counts[SKID_TOUCH_LOCKED];
}

static bool reads(const struct group *group)
{
	return group->touches.counts[SKID_TOUCH_LOAD];
}

/* The kernel runs on behalf of any thread, so there it is processors that share. */
static uint64_t party_of(const struct group *group)
{
	return (!group->region->space && group->cpu != UINT16_MAX ? group->cpu : group->actor->tid) + 1ULL;
}

/*
 * A contended load is true sharing if another party wrote its offset, and false if others wrote only elsewhere in the
 * line. With no store by anyone else among the samples, it is neither.
 */
static enum skid_sharing judge(struct group *const *groups, size_t count)
{
	uint64_t writer_at[LONGEST_LINE] = { 0 }, writer = NOBODY, same_bytes = 0, other_bytes = 0;
	for (size_t i = 0; i < count; i++) {
		if (writes(groups[i])) {
			note_party(&writer_at[groups[i]->offset], party_of(groups[i]));
			note_party(&writer, party_of(groups[i]));
		}
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t party = party_of(groups[i]), here = writer_at[groups[i]->offset];
		if (here != NOBODY && here != party)
			same_bytes += groups[i]->touches.contended;
		else if (writer != NOBODY && writer != party)
			other_bytes += groups[i]->touches.contended;
	}
	uint64_t explained = same_bytes + other_bytes;
	if (!explained)
		return SKID_SHARING_UNKNOWN;
	if (same_bytes * LEAST_FOR_VERDICT < explained)
		return SKID_SHARING_FALSE;
	return other_bytes * LEAST_FOR_VERDICT < explained ? SKID_SHARING_TRUE : SKID_SHARING_BOTH;
}

static void add_touches(struct skid_touches *sum, const struct skid_touches *part)
{
	for (size_t i = 0; i < SKID_TOUCH_COUNT; i++)
		sum->counts[i] += part->counts[i];
	sum->contended += part->contended;
	sum->contended_cycles += part->contended_cycles;
}

static int compare_ids(const void *a, const void *b)
{
	return SKID_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The threads of the groups that @applies picks or, without it, the CPUs of all. `ids` must have room. */
static struct skid_id_set collect_ids(struct skid_contention *out, struct group *const *groups, size_t count,
				      bool (*applies)(const struct group *group))
{
	uint32_t *ids = &out->ids.items[out->ids.count];
	size_t found = 0;
	for (size_t i = 0; i < count; i++) {
		if (applies ? applies(groups[i]) : groups[i]->cpu != UINT16_MAX)
			ids[found++] = applies ? groups[i]->actor->tid : groups[i]->cpu;
	}
	qsort(ids, found, sizeof(*ids), compare_ids);
	struct skid_id_set set = { out->ids.count, 0 };
	for (size_t i = 0; i < found; i++) {
		if (!set.count || ids[set.count - 1] != ids[i])
			ids[set.count++] = ids[i];
	}
	out->ids.count += set.count;
	return set;
}

static bool add_use(struct finder *finder, struct group *const *groups, size_t count, struct skid_shared_line *line)
{
	struct skid_contention *out = finder->out;
	const struct group *first = groups[0];
	struct skid_line_use use = { first->offset, .actor = *first->actor };
	uint64_t position = finder->ranking.items[first->line].position + first->offset;
	if (first->region->variable)
		use.variable =
			(struct skid_variable){ first->region->variable, position - first->region->variable_start };
	if (!SKID_VEC_RESERVE(&out->ids, 3 * count))
		return false;
	use.readers = collect_ids(out, groups, count, reads);
	use.writers = collect_ids(out, groups, count, writes);
	use.cpus = collect_ids(out, groups, count, NULL);
	for (size_t i = 0; i < count; i++)
		add_touches(&use.touches, &groups[i]->touches);
	add_touches(&line->touches, &use.touches);
	line->use_count++;
	return SKID_VEC_PUSH(&out->uses, use);
}

static bool add_line(struct finder *finder, struct group *const *groups, size_t count)
{
	const struct skid_region *region = groups[0]->region;
	struct skid_shared_line line = {
		.address = finder->ranking.items[groups[0]->line].position + region->bias,
		.pid = (uint32_t)region->pid,
		.object = region->binary,
		.sharing = judge(groups, count),
		.first_use = finder->out->uses.count,
	};
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_by(groups[first], groups[end], finder->out->options.coalesce))
			end++;
		if (!add_use(finder, &groups[first], end - first, &line))
			return false;
	}
	return SKID_VEC_PUSH(&finder->out->lines, line);
}

static bool describe_lines(struct finder *finder)
{
	for (unsigned i = 0; i < finder->logs.input->threads; i++) {
		if (!group_accesses(finder, &finder->logs.of_worker[i]))
			return false;
	}
	size_t count = finder->groups.count;
	SKID_AUTO(skid_heap) struct group **sorted = calloc(count + 1, sizeof(struct group *));
	if (!sorted)
		return false;
	for (size_t i = 0; i < count; i++)
		sorted[i] = &finder->groups.items[i];
	qsort_r(sorted, count, sizeof(struct group *), compare_groups, &finder->out->options.coalesce);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && sorted[end]->line == sorted[first]->line)
			end++;
		if (!add_line(finder, &sorted[first], end - first))
			return false;
	}
	return true;
}

static struct skid_error *check_fields(const struct skid_header *header)
{
	const uint64_t needed = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	SKID_VEC_EACH(event, &header->events) {
		if (((*event)->attr.sample_type & needed) == needed)
			return NULL;
	}
	return skid_error_hint(skid_error_new("the samples lack the data addresses and sources that show contention"),
			       "record with 'skid c2c record'");
}

static void add_notes(const struct skid_touches *whole, struct skid_notes *notes)
{
	if (!whole->counts[SKID_TOUCH_LOAD])
		skid_notes_add(notes, skid_error_hint(skid_error_new("no sample is a load, so contention cannot show"),
						      "record with 'skid c2c record'"));
	else if (whole->contended && !whole->counts[SKID_TOUCH_STORE])
		skid_notes_add(notes,
			       skid_error_hint(skid_error_new("no sample is a store, so only atomic writers are known"),
					       "record stores too, to tell false sharing from true"));
}

struct skid_error *skid_contention_find(struct skid_contention *contention, struct skid_input *input,
					const struct skid_contention_options *options, struct skid_notes *notes)
{
	SKID_TRY(check_fields(input->header));
	contention->options = *options;
	SKID_AUTO(finder)
	struct finder finder = { .out = contention,
				 .logs.input = input,
				 .line_size = options->double_lines ? LONGEST_LINE : SKID_CACHE_LINE };
	contention->damage = skid_access_logs_fill(&finder.logs, &contention->whole);
	if (!rank_lines(&finder) || !describe_lines(&finder))
		return skid_error_nomem();
	add_notes(&contention->whole, notes);
	return NULL;
}

void skid_contention_cleanup(struct skid_contention *contention)
{
	SKID_VEC_FREE(&contention->lines);
	SKID_VEC_FREE(&contention->uses);
	SKID_VEC_FREE(&contention->ids);
	skid_error_free(contention->damage);
}
