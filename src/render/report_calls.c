/* Call trees in perf's four styles. Recursion here is no deeper than the branch points of one stack. */
#include <inttypes.h>

#include "render/report.h"

enum {
	MARGIN = 12,
	TRUNK_INDENT = 3,
	LEVEL_INDENT = 10
};

struct drawing {
	struct skid_buf *out;
	const struct skid_report *report;
	const struct skid_call *calls;
	uint64_t whole;
	struct skid_buf prefix;
};

/* The figures are those of the instruction in the whole recording, not on this path alone. */
static void print_site(struct skid_buf *out, const struct skid_branch_site *site)
{
	if (site->mispredicted)
		skid_buf_printf(out, " (predicted:%.1f%%", 100 - skid_percent(site->mispredicted, site->judged));
	if (site->timed)
		skid_buf_printf(out, " %scycles:%" PRIu64, site->mispredicted ? "" : "(", site->cycles / site->timed);
	skid_buf_puts(out, site->mispredicted || site->timed ? ")" : "");
}

static void print_frame(struct drawing *drawing, const struct skid_call *call)
{
	const struct skid_report *report = drawing->report;
	const struct skid_location *location = &report->table->profile->locations.items[call->location];
	if (location->function)
		skid_buf_puts(drawing->out, skid_names_get(report->names, location));
	else
		skid_buf_printf(drawing->out, "%#" PRIx64, location->start);
	if (report->style->calls.by_line && location->file) {
		skid_buf_putc(drawing->out, ' ');
		skid_print_source_line(drawing->out, location, report->style->full_paths);
	}
	skid_buf_puts(drawing->out, location->inlined ? " (inlined)" : "");
	if (location->site)
		print_site(drawing->out, location->site);
}

static void print_value(struct drawing *drawing, struct skid_weight weight, uint64_t whole)
{
	enum skid_graph_value value = drawing->report->style->value;
	if (value == SKID_GRAPH_PERCENT)
		skid_buf_printf(drawing->out, "%.2f%%", skid_percent(weight.period, whole));
	else
		skid_buf_decimal(drawing->out, value == SKID_GRAPH_COUNT ? weight.samples : weight.period, 0, ' ');
}

static void start_line(struct drawing *drawing, const char *text)
{
	skid_buf_add(drawing->out, drawing->prefix.data, drawing->prefix.size);
	skid_buf_puts(drawing->out, text);
}

/* The child through which all of the call's samples pass, or NULL. */
static const struct skid_call *only_child(const struct drawing *drawing, const struct skid_call *call)
{
	const struct skid_call *child = &drawing->calls[call->first_child];
	return call->child_count == 1 && child->total.samples == call->total.samples ? child : NULL;
}

/* Prints the frames that follow @call with no branch, and gives the last. */
static const struct skid_call *print_run(struct drawing *drawing, const struct skid_call *call)
{
	for (const struct skid_call *next; (next = only_child(drawing, call)); call = next) {
		start_line(drawing, "");
		print_frame(drawing, next);
		skid_buf_putc(drawing->out, '\n');
	}
	return call;
}

static void start_branch(struct drawing *drawing, bool last, struct skid_weight weight, uint64_t whole)
{
	start_line(drawing, "|          \n");
	start_line(drawing, last ? " --" : "|--");
	print_value(drawing, weight, whole);
	skid_buf_puts(drawing->out, "--");
}

static void print_branches(struct drawing *drawing, const struct skid_call *call) // NOLINT(misc-no-recursion)
{
	const struct skid_report_style *style = drawing->report->style;
	bool fractal = style->graph == SKID_GRAPH_FRACTAL;
	struct skid_weight rest = skid_weight_minus(call->total, call->self);
	uint64_t whole = fractal ? rest.period : drawing->whole;
	size_t count = style->max_branches ? SKID_MIN(call->child_count, style->max_branches) : call->child_count;
	size_t prefix_size = drawing->prefix.size;
	for (size_t i = 0; i < count; i++) {
		const struct skid_call *child = &drawing->calls[call->first_child + i];
		rest = skid_weight_minus(rest, child->total);
		bool last = i + 1 == count && !(fractal && rest.samples);
		start_branch(drawing, last, child->total, whole);
		print_frame(drawing, child);
		skid_buf_putc(drawing->out, '\n');
		skid_buf_putc(&drawing->prefix, last ? ' ' : '|');
		skid_buf_fill(&drawing->prefix, ' ', LEVEL_INDENT);
		print_branches(drawing, print_run(drawing, child));
		drawing->prefix.size = prefix_size;
	}
	if (fractal && count && rest.samples) {
		start_branch(drawing, true, rest, whole);
		skid_buf_puts(drawing->out, "[...]\n");
	}
}

static void print_graph(struct drawing *drawing)
{
	const struct skid_call *call = drawing->calls, *trunk = only_child(drawing, call);
	skid_buf_fill(&drawing->prefix, ' ', MARGIN);
	if (trunk) {
		start_line(drawing, "|\n");
		start_line(drawing, "---");
		print_frame(drawing, trunk);
		skid_buf_putc(drawing->out, '\n');
		skid_buf_fill(&drawing->prefix, ' ', TRUNK_INDENT);
		call = print_run(drawing, trunk);
	}
	print_branches(drawing, call);
	skid_buf_putc(drawing->out, '\n');
}

static int compare_ends(const void *left, const void *right, void *context)
{
	const struct skid_call *calls = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return SKID_COMPARE(calls[b].self.period, calls[a].self.period) ?: SKID_COMPARE(a, b);
}

static bool print_paths(struct drawing *drawing, size_t count)
{
	const struct skid_report_style *style = drawing->report->style;
	const struct skid_call *calls = drawing->calls;
	bool folded = style->graph == SKID_GRAPH_FOLDED;
	SKID_AUTO(skid_heap) uint32_t *parents = calloc(count, 3 * sizeof(*parents));
	if (!parents)
		return false;
	uint32_t *ends = parents + count, *path = ends + count;
	size_t end_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t child = 0; child < calls[i].child_count; child++)
			parents[calls[i].first_child + child] = i;
		if (i && calls[i].self.samples &&
		    skid_percent(calls[i].self.period, drawing->whole) >= style->calls.min_percent)
			ends[end_count++] = i;
	}
	qsort_r(ends, end_count, sizeof(*ends), compare_ends, (void *)calls);
	for (size_t i = 0; i < end_count && (!style->max_branches || i < style->max_branches); i++) {
		size_t depth = 0;
		for (uint32_t call = ends[i]; call; call = parents[call])
			path[depth++] = call;
		skid_buf_fill(drawing->out, ' ', folded ? 0 : MARGIN - 1);
		print_value(drawing, calls[ends[i]].self, drawing->whole);
		for (const char *gap = " "; depth--; gap = ";") {
			skid_buf_puts(drawing->out, folded ? gap : "\n                ");
			print_frame(drawing, &calls[path[depth]]);
		}
		skid_buf_puts(drawing->out, folded ? "\n" : "\n\n");
	}
	return true;
}

bool skid_report_calls(struct skid_buf *out, const struct skid_report *report, size_t row)
{
	if (row >= report->trees->count || report->trees->by_row[row].calls.count < 2)
		return true;
	const struct skid_call_tree *tree = &report->trees->by_row[row];
	const struct skid_ranking *table = report->table;
	struct drawing drawing = {
		out, report, tree->calls.items,
		.whole = table->sections->list.items[table->rows.items[row].section].series->whole.period
	};
	if (report->style->graph == SKID_GRAPH_FLAT || report->style->graph == SKID_GRAPH_FOLDED)
		return print_paths(&drawing, tree->calls.count);
	print_graph(&drawing);
	bool done = !drawing.prefix.failed;
	skid_buf_cleanup(&drawing.prefix);
	return done;
}
