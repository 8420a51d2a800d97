/*
 * The flame graph as one HTML page. Names and facts are JSON. Everything else is one string of whole numbers, five
 * bits a character, which page/data.js reads in the order in which it is written here.
 */
#include <inttypes.h>

#include "analyse/timeline.h"
#include "perfdata/account.h"
#include "render/diff.h"
#include "render/json.h"
#include "render/palette.h"

static const unsigned char markup[] = {
#include "render/page_markup.h"
	, 0
};
static const unsigned char style[] = {
#include "render/page_style.h"
	, 0
};
static const unsigned char script[] = {
#include "render/page_script.h"
	, 0
};

/* Together these keep a page under 5 MB. */
enum {
	MAX_DATA_BYTES = 4600000,
	MAX_NAME_BYTES = 1500000, /* With what else each label takes. */
	BYTES_A_LABEL = 28,
	LONGEST_NAME = 600,
	MIN_NODES = 200000, /* The tree may have more, with what the samples leave of the page. */
	MAX_NODES = 600000,
	BYTES_A_NODE = 4,
	BYTES_A_SAMPLE = 3,
	MAX_DIFF_NODES = 100000,
	MAX_THREADS = 256,
	MAX_SLICES = 250,
	MAX_NOTES = 40,
	FIRST_DIGIT = '?', /* It and the 63 that follow mean nothing to HTML. */
};

struct page {
	struct skid_stacks *stacks;
	const struct skid_diff *diff; /* NULL for a single recording. */
	struct skid_costs costs;
	struct skid_graph graph;
	struct skid_timeline timeline;
	uint32_t *shown_id; /* By label: its id in the page, which has only those that weigh something. */
	json_t *names, *binaries;
	size_t name_bytes, unnamed;
	struct skid_buf numbers, slices[MAX_SLICES];
};

static void page_cleanup(struct page *page)
{
	skid_costs_cleanup(&page->costs);
	skid_graph_cleanup(&page->graph);
	skid_timeline_cleanup(&page->timeline);
	free(page->shown_id);
	json_decref(page->names);
	json_decref(page->binaries);
	skid_buf_cleanup(&page->numbers);
	for (size_t i = 0; i < MAX_SLICES; i++)
		skid_buf_cleanup(&page->slices[i]);
}

SKID_INLINE void put_number(struct skid_buf *out, uint64_t number)
{
	char *start = skid_buf_reserve(out, 13), *next = start;
	if (!start)
		return;
	for (; number >= 32; number >>= 5)
		*next++ = (char)(FIRST_DIGIT + 32 + (number & 31));
	*next++ = (char)(FIRST_DIGIT + number);
	out->size += next - start;
}

static const struct skid_costs *costs_of(const struct page *page, size_t side)
{
	return page->diff ? &page->diff->costs[side] : &page->costs;
}

struct ranked_label {
	uint64_t period;
	uint32_t label;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked_label *a = left, *b = right;
	return SKID_COMPARE(b->period, a->period) ?: SKID_COMPARE(a->label, b->label);
}

/* An upper bound on what a name takes in the page. */
static size_t size_in_page(const char *name)
{
	size_t size = strnlen(name, LONGEST_NAME), escaped = size;
	for (size_t i = 0; i < size; i++)
		escaped += name[i] == '<' ? strlen("u003c") : name[i] == '"' || name[i] == '\\';
	return escaped;
}

static void rename_unshown(const struct page *page, uint32_t *labels, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (labels[i] < page->stacks->labels.count && page->shown_id[labels[i]] == SKID_NO_ID)
			labels[i] = page->stacks->others;
	}
}

/* Marks with 0 the heaviest labels whose names fit. The frames of the rest become "[others]". */
static bool choose_labels(struct page *page)
{
	struct skid_stacks *stacks = page->stacks;
	SKID_AUTO(skid_vec) SKID_VEC(struct ranked_label) ranked = { 0 };
	SKID_AUTO(skid_map) struct skid_map binaries = { 0 };
	page->shown_id = reallocarray(NULL, stacks->labels.count, sizeof(*page->shown_id));
	if (!page->shown_id)
		return false;
	for (uint32_t label = 0; label < stacks->labels.count; label++) {
		struct skid_weight weight = { 0 };
		for (size_t side = 0; side < stacks->side_count; side++) {
			const struct skid_cost *cost = &costs_of(page, side)->by_label[label].total;
			skid_weight_add(&weight, (struct skid_weight){ cost->samples, cost->period });
		}
		page->shown_id[label] = label == stacks->merged || label == stacks->others ? 0 : SKID_NO_ID;
		if (weight.samples && !SKID_VEC_PUSH(&ranked, (struct ranked_label){ weight.period, label }))
			return false;
	}
	SKID_VEC_SORT(&ranked, compare_ranked);
	SKID_VEC_EACH(each, &ranked) {
		const struct skid_label *label = &stacks->labels.items[each->label];
		if (page->name_bytes > MAX_NAME_BYTES) {
			page->unnamed++;
			continue;
		}
		struct skid_map_entry *binary = skid_map_insert(&binaries, (uintptr_t)label->binary, 0);
		if (!binary)
			return false;
		page->name_bytes += size_in_page(label->name) + (binary->number++ ? 0 : size_in_page(label->binary)) +
				    BYTES_A_LABEL * stacks->side_count;
		page->shown_id[each->label] = 0;
	}
	for (struct skid_side *side = stacks->sides; side < stacks->sides + stacks->side_count; side++) {
		rename_unshown(page, side->of_context, side->profile->contexts.count);
		rename_unshown(page, side->of_location, side->profile->locations.count);
	}
	return true;
}

/* Of text that is safe for a terminal. */
static json_t *short_string(const char *text)
{
	size_t size = strnlen(text, LONGEST_NAME);
	while ((text[size] & 0xc0) == 0x80)
		size--;
	return text[size] ? json_sprintf("%.*s…", (int)size, text) : json_stringn_nocheck(text, size);
}

static bool put_labels(struct page *page)
{
	const struct skid_stacks *stacks = page->stacks;
	SKID_AUTO(skid_map) struct skid_map binary_ids = { 0 };
	page->names = json_array();
	page->binaries = json_array();
	for (uint32_t id = 0; id < stacks->labels.count; id++) {
		const struct skid_label *label = &stacks->labels.items[id];
		if (page->shown_id[id] == SKID_NO_ID)
			continue;
		page->shown_id[id] = (uint32_t)json_array_size(page->names);
		struct skid_map_entry *binary = skid_map_insert(&binary_ids, (uintptr_t)label->binary, 0);
		if (!binary || json_array_append_new(page->names, short_string(label->name)) ||
		    (!binary->number && json_array_append_new(page->binaries, short_string(label->binary))))
			return false;
		binary->number = binary->number ?: json_array_size(page->binaries);
		put_number(&page->numbers, binary->number - 1);
		put_number(&page->numbers, 2 * label->kind + label->inlined);
		put_number(&page->numbers, skid_label_colour(label));
		put_number(&page->numbers, costs_of(page, 0)->by_label[id].total.period);
	}
	return true;
}

static void put_nodes(struct page *page)
{
	const struct skid_graph_node *nodes = page->graph.nodes.items;
	put_number(&page->numbers, page->graph.nodes.count);
	for (size_t id = 1; id < page->graph.nodes.count; id++) {
		put_number(&page->numbers, nodes[id - 1].depth + 1 - nodes[id].depth);
		put_number(&page->numbers, page->shown_id[nodes[id].label]);
	}
}

/* Most cells are one sample of the usual period, and take one number. */
SKID_INLINE void put_cell(struct skid_buf *out, uint32_t skipped, struct skid_weight weight, uint64_t usual)
{
	uint64_t expected;
	bool is_usual = !__builtin_mul_overflow(weight.samples, usual, &expected) && expected == weight.period;
	put_number(out, 4 * (uint64_t)skipped + (weight.samples != 1) + 2 * !is_usual);
	if (weight.samples != 1)
		put_number(out, weight.samples);
	if (!is_usual)
		put_number(out, weight.period);
}

static void put_slice(void *context, size_t index, const struct skid_slice_cell *cells, size_t count)
{
	struct page *page = context;
	struct skid_buf out = page->slices[index];
	uint64_t usual = skid_side_nominal_period(page->stacks->sides);
	out.size = 0;
	put_number(&out, count);
	for (size_t first = 0, end = 0; first < count;) {
		while (end < count && cells[end].lane == cells[first].lane)
			end++;
		put_number(&out, cells[first].lane);
		put_number(&out, end - first);
		for (uint32_t next = 0; first < end; next = cells[first++].node + 1)
			put_cell(&out, cells[first].node - next, cells[first].weight, usual);
	}
	page->slices[index] = out;
}

/* Gives up detail of stacks, threads and time together until the page fits. */
static struct skid_error *put_recording(struct page *page)
{
	const struct skid_side *side = page->stacks->sides;
	size_t labels_size = page->numbers.size;
	uint64_t min_period = 0, taken = page->name_bytes + BYTES_A_SAMPLE * page->costs.whole.samples;
	size_t spare = (MAX_DATA_BYTES - SKID_MIN(taken, MAX_DATA_BYTES)) / BYTES_A_NODE;
	size_t max_nodes = SKID_MIN(SKID_MAX(spare, MIN_NODES), MAX_NODES);
	for (unsigned round = 0;; round++) {
		struct skid_timeline_options options = { MAX_THREADS >> round, SKID_MAX(MAX_SLICES >> round, 2), page,
							 put_slice };
		SKID_TRY(skid_graph_build(&page->graph, page->stacks, min_period, max_nodes >> round));
		skid_timeline_cleanup(&page->timeline);
		SKID_TRY(skid_timeline_build(&page->timeline, side, &page->graph, &options));
		page->numbers.size = labels_size;
		put_nodes(page);
		put_number(&page->numbers, skid_side_nominal_period(side));
		put_number(&page->numbers, page->timeline.slice_ns);
		put_number(&page->numbers, page->timeline.slice_count);
		size_t size = page->name_bytes + page->numbers.size - labels_size;
		for (size_t i = 0; i < page->timeline.slice_count; i++)
			size += page->slices[i].size;
		if (size < MAX_DATA_BYTES || !options.max_threads)
			return NULL;
		min_period = skid_graph_coarser(page->graph.min_period, page->costs.whole.period);
	}
}

static void put_change(struct page *page, const struct skid_change *change)
{
	put_number(&page->numbers, change->old->period);
	put_number(&page->numbers, change->new->period);
	put_number(&page->numbers, change->is_real);
}

static struct skid_error *put_changes(struct page *page)
{
	SKID_TRY(skid_graph_build(&page->graph, page->stacks, 0, MAX_DIFF_NODES));
	size_t count = page->graph.nodes.count;
	SKID_AUTO(skid_heap) struct skid_cost *old = skid_costs_of_graph(&page->diff->costs[0], &page->graph);
	SKID_AUTO(skid_heap) struct skid_cost *new = skid_costs_of_graph(&page->diff->costs[1], &page->graph);
	SKID_AUTO(skid_heap) struct skid_change *changes = calloc(count, sizeof(*changes));
	if (!old || !new || !changes)
		return skid_error_nomem();
	for (size_t id = 0; id < count; id++)
		changes[id] = (struct skid_change){ &old[id], .new = &new[id] };
	skid_diff_judge(page->diff, changes, count, sizeof(*changes));
	changes[0] = page->diff->whole;
	put_nodes(page);
	for (size_t id = 0; id < count; id++)
		put_change(page, &changes[id]);
	SKID_VEC_EACH(row, &page->diff->rows) {
		if (page->shown_id[row->label] == SKID_NO_ID)
			continue;
		put_number(&page->numbers, page->shown_id[row->label]);
		put_change(page, &row->self);
		put_change(page, &row->total);
	}
	return NULL;
}

static json_t *take_string(struct skid_buf *text)
{
	json_t *string = text->failed ? NULL : short_string(skid_buf_string(text));
	text->size = 0;
	return string;
}

static json_t *optional_name(const char *text)
{
	SKID_AUTO(skid_buf) struct skid_buf safe = { 0 };
	skid_buf_name(&safe, text ?: "");
	return take_string(&safe);
}

static bool add_fact(json_t *facts, const char *name, struct skid_buf *text)
{
	return !text->size || !json_array_append_new(facts, json_pack("[so]", name, take_string(text)));
}

static json_t *facts_of(const struct skid_side *side)
{
	const struct skid_header *header = skid_side_input(side)->header;
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	json_t *facts = json_array();
	skid_buf_printf(&text, "%" PRIu64 " of ", skid_side_series(side)->kept.samples);
	skid_buf_name(&text, skid_side_series(side)->name);
	bool added = add_fact(facts, "Samples", &text);
	struct skid_account account;
	if (skid_account_load(header, &account)) {
		uint64_t unwound = skid_account_unwound(&account), complete = account.stacks[SKID_STACK_COMPLETE];
		if (unwound)
			skid_buf_printf(&text, "%.1f%% complete%s", skid_account_completeness(&account),
					complete < unwound ? "; cut: " : "");
		skid_account_describe_cuts(&account, &text);
		added &= add_fact(facts, "Stacks", &text);
		skid_buf_printf(&text,
				"%" PRIu64 " samples lost, %" PRIu64 " filtered out; throttled %" PRIu64 " times",
				account.lost_samples, account.filtered, account.throttles);
		added &= add_fact(facts, "Missed", &text);
	}
	const char *const machine[][2] = { { "Host", header->hostname },
					   { "Kernel", header->os_release },
					   { "Processor", header->cpu_description } };
	for (size_t i = 0; i < SKID_COUNT(machine); i++) {
		skid_buf_name(&text, machine[i][1] ?: "");
		added &= add_fact(facts, machine[i][0], &text);
	}
	skid_view_title(&text, side);
	return skid_json_unless(!added, json_pack("{so so}", "title", take_string(&text), "facts", facts));
}

static void note_merging(const struct page *page, struct skid_notes *notes)
{
	uint64_t whole = 0;
	for (size_t side = 0; side < page->stacks->side_count; side++)
		whole += costs_of(page, side)->whole.period;
	if (page->graph.merged.samples) {
		struct skid_error *note = skid_error_new(
			"to keep the page small, calls under %.2g%% are [merged]; they are %.1f%% in all",
			skid_percent(page->graph.min_period, whole), skid_percent(page->graph.merged.period, whole));
		skid_error_cause(note, "such a stack keeps its outer frames and its innermost one; totals stay exact");
		skid_notes_add(notes,
			       skid_error_hint(note, "for more detail, choose samples with --time, --tid or --comms"));
	}
	if (page->unnamed)
		skid_notes_add(notes, skid_error_new("to keep the page small, the %zu lightest functions are [others]",
						     page->unnamed));
}

static json_t *describe(struct page *page, const struct skid_notes *notes)
{
	json_t *sides = json_array(), *kinds = json_array(), *lanes = json_array(), *messages = json_array();
	int failed = 0;
	for (size_t i = 0; i < page->stacks->side_count; i++)
		failed |= json_array_append_new(sides, facts_of(&page->stacks->sides[i]));
	for (const struct skid_kind_style *kind = skid_kind_styles; kind < skid_kind_styles + SKID_LABEL_KINDS; kind++)
		failed |= json_array_append_new(kinds, json_pack("{ss si}", "name", kind->name, "colour",
								 (int)skid_colour_mix(kind->from, kind->to, 0.5)));
	SKID_VEC_EACH(lane, &page->timeline.lanes) {
		const char *command = lane->command ?: "[others]";
		failed |= json_array_append_new(lanes,
						json_pack("{so si sI}", "command", optional_name(command), "tid",
							  (int)lane->tid, "threads", (json_int_t)lane->thread_count));
	}
	for (const struct skid_error *note = notes->first; note && json_array_size(messages) < MAX_NOTES;
	     note = note->next)
		failed |= json_array_append_new(
			messages, json_pack("{so so so}", "message", optional_name(note->message), "cause",
					    optional_name(note->cause), "hint", optional_name(note->hint)));
	const struct skid_side *side = page->stacks->sides;
	return skid_json_unless(failed, json_pack("{so so so so sO sO so sb sb sb sb}", "sides", sides, "kinds", kinds,
						  "lanes", lanes, "notes", messages, "names", page->names, "binaries",
						  page->binaries, "event", optional_name(skid_side_series(side)->name),
						  "isTime", skid_side_counts_time(side), "isWall",
						  skid_side_is_wall(side), "isMerged", page->graph.merged.samples != 0,
						  "children", page->diff && page->diff->options.children));
}

/* With no "<" in it, nothing in a name can end the element that holds it. */
static int append_in_script(const char *text, size_t size, void *out)
{
	for (const char *bracket; (bracket = memchr(text, '<', size)); text = bracket + 1) {
		skid_buf_add(out, text, bracket - text);
		skid_buf_puts(out, "\\u003c");
		size -= bracket + 1 - text;
	}
	skid_buf_add(out, text, size);
	return 0;
}

static struct skid_error *write_page(struct page *page, struct skid_view_output *out)
{
	if (!choose_labels(page) || !put_labels(page))
		return skid_error_nomem();
	SKID_TRY(page->diff ? put_changes(page) : put_recording(page));
	note_merging(page, out->notes);
	json_t *description = describe(page, out->notes);
	skid_buf_printf(&out->text, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"description\">",
			markup, style);
	out->text.failed |= json_dump_callback(description, append_in_script, &out->text, JSON_COMPACT) != 0;
	json_decref(description);
	skid_buf_puts(&out->text, "</script>\n<script type=\"text/plain\" id=\"numbers\">");
	SKID_TRY(skid_view_flush(out, true));
	SKID_TRY(skid_buf_flush(&page->numbers, out->fd, out->name));
	for (const struct skid_buf *slice = page->slices; slice < page->slices + page->timeline.slice_count; slice++) {
		out->text.failed |= slice->failed;
		skid_buf_add(&out->text, slice->data, slice->size);
		SKID_TRY(skid_view_flush(out, false));
	}
	skid_buf_printf(&out->text, "</script>\n<script>\n%s</script>\n", script);
	return skid_view_flush(out, true);
}

struct skid_error *skid_flame_page_write(struct skid_stacks *stacks, struct skid_view_output *out)
{
	SKID_AUTO(page) struct page page = { .stacks = stacks };
	SKID_TRY(skid_stacks_label(stacks, SKID_ROOTS_COMMANDS, SKID_GRAIN_FUNCTION));
	SKID_TRY(skid_costs_build(&page.costs, stacks, 0));
	return write_page(&page, out);
}

struct skid_error *skid_diff_page_write(struct skid_stacks *stacks, const struct skid_diff *diff,
					struct skid_view_output *out)
{
	SKID_AUTO(page) struct page page = { stacks, .diff = diff };
	return write_page(&page, out);
}
