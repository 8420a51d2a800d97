#include "render/overview.h"

#include <inttypes.h>
#include <wchar.h>

#include "analyse/calls.h"
#include "analyse/outline.h"
#include "perfdata/account.h"
#include "render/colours.h"

enum {
	HOT_ROWS = 15,
	PATH_LINES = 24,
	SHARES_SHOWN = 5,
	BAR_WIDTH = 8,
	MAX_BINARY_WIDTH = 20,
};

struct glyphs {
	const char *dots, *calls, *called_by, *branch, *last_branch, *trunk, *full, *half;
};

static const struct glyphs unicode_glyphs = { "…", " › ", " ‹ ", "├ ", "└ ", "│ ", "━", "╸" };
static const struct glyphs ascii_glyphs = { "...", " > ", " < ", "|-", "`-", "| ", "=", "-" };

struct page {
	struct skid_buf *out;
	struct skid_analysis *analysis;
	const struct skid_overview_style *style;
	const struct glyphs *glyphs;
	struct skid_buf text; /* The piece being put together. */
	size_t column, section;
	uint64_t whole;
	struct skid_names names;
	struct skid_outline outline;
};

static void page_cleanup(struct page *page)
{
	page->out->failed |= page->text.failed;
	skid_buf_cleanup(&page->text);
	skid_names_cleanup(&page->names);
	skid_outline_cleanup(&page->outline);
}

/* Gives how many bytes of @text fit @limit columns, and their width. */
static size_t fit(const char *text, size_t limit, size_t *width)
{
	size_t size = 0;
	for (*width = 0; text[size];) {
		size_t length = 1;
		while ((text[size + length] & 0xc0) == 0x80)
			length++;
		wchar_t character;
		bool known = mbrtowc(&character, text + size, length, &(mbstate_t){ 0 }) == length;
		size_t columns = known && wcwidth(character) >= 0 ? wcwidth(character) : 1;
		if (*width + columns > limit)
			break;
		*width += columns;
		size += length;
	}
	return size;
}

static size_t pending_width(struct page *page)
{
	size_t width;
	fit(skid_buf_string(&page->text), SIZE_MAX, &width);
	return width;
}

/* Moves the pending text to the line: padded to @field columns, if given, and cut there or at the margin. */
static void put(struct page *page, const char *colour, size_t field)
{
	size_t room = SKID_MIN(field ?: SIZE_MAX, page->style->width - page->column), width, dots_width = 0;
	size_t dots_size = pending_width(page) > room ? fit(page->glyphs->dots, room, &dots_width) : 0;
	size_t size = fit(skid_buf_string(&page->text), room - dots_width, &width);
	bool coloured = colour && page->style->colour;
	skid_buf_puts(page->out, coloured ? colour : "");
	skid_buf_add(page->out, page->text.data, size);
	skid_buf_add(page->out, page->glyphs->dots, dots_size);
	skid_buf_puts(page->out, coloured ? SKID_PLAIN : "");
	skid_buf_fill(page->out, ' ', field ? room - width - dots_width : 0);
	page->column += field ? room : width + dots_width;
	page->text.size = 0;
}

static void say(struct page *page, const char *colour, size_t field, const char *text)
{
	skid_buf_puts(&page->text, text);
	put(page, colour, field);
}

static void end_line(struct page *page)
{
	while (page->out->size && page->out->data[page->out->size - 1] == ' ')
		page->out->size--;
	skid_buf_putc(page->out, '\n');
	page->column = 0;
}

static void put_share(struct page *page, const char *colour, uint64_t period)
{
	skid_buf_printf(&page->text, "%6.1f%% ", skid_percent(period, page->whole));
	put(page, colour, 0);
}

static void add_label(struct page *page, uint32_t location)
{
	skid_names_label(&page->names, &page->analysis->profile->locations.items[location], &page->text);
}

static bool is_wall(const struct page *page)
{
	return skid_event_is_wall(page->analysis->sections.list.items[page->section].series->events.items[0]);
}

static void print_title(struct page *page)
{
	const struct skid_series *series = page->analysis->sections.list.items[page->section].series;
	const struct skid_header *header = page->analysis->describer->input->header;
	skid_buf_printf(&page->text, "%" PRIu64 " samples of ", series->whole.samples);
	skid_buf_name(&page->text, series->name);
	put(page, SKID_BOLD, 0);
	struct skid_account account = { 0 };
	skid_account_load(header, &account);
	if (is_wall(page))
		skid_buf_printf(&page->text, ", %.3f s in all threads", (double)series->whole.period / 1e9);
	else if (skid_event_counts_time(series->events.items[0]))
		skid_buf_printf(&page->text, ", %.3f s of CPU time", (double)series->whole.period / 1e9);
	else
		skid_buf_printf(&page->text, ", %" PRIu64 " events", series->whole.period);
	if (skid_event_counts_time(series->events.items[0]) && skid_account_lacks_kernel_time(&account))
		skid_buf_printf(&page->text, " and %.2f s in the kernel", (double)account.kernel_time_ns / 1e9);
	const struct skid_input *input = page->analysis->describer->input;
	uint64_t filtered = input->counts.filtered_samples + input->filtered_on_reading;
	if (filtered)
		skid_buf_printf(&page->text, ", %" PRIu64 " more samples filtered out", filtered);
	if (skid_account_unwound(&account))
		skid_buf_printf(&page->text, ", %.1f%% of %s", skid_account_completeness(&account),
				is_wall(page) ? "it with complete stacks" : "stacks complete");
	put(page, NULL, 0);
	end_line(page);
}

/* The rows of all sections by one key. */
struct table {
	struct skid_columns columns;
	struct skid_ranking ranking;
};

/* What all sections draw on, made once. */
struct tables {
	struct table commands, binaries, functions;
	struct skid_call_trees callers;
};

static void tables_cleanup(struct tables *tables)
{
	skid_call_trees_cleanup(&tables->callers);
	skid_ranking_cleanup(&tables->commands.ranking);
	skid_ranking_cleanup(&tables->binaries.ranking);
	skid_ranking_cleanup(&tables->functions.ranking);
}

static struct skid_error *table_build(struct table *table, struct skid_analysis *analysis, const struct skid_key *key)
{
	const struct skid_column_list *shown = &analysis->columns.shown;
	table->columns = (struct skid_columns){ .keys = { key }, .key_count = 1, .order.count = 2 };
	table->columns.order.items[0] = shown->items[shown->count - 2]; /* The self share precedes the command. */
	table->columns.order.items[1].key = key;
	table->ranking =
		skid_analysis_table(analysis, (struct skid_ranking_options){ .children = key->shows_function,
									     .link_nodes = key->shows_function });
	table->ranking.columns = &table->columns;
	return skid_ranking_build(&table->ranking);
}

static struct skid_error *tables_build(struct tables *tables, struct skid_analysis *analysis)
{
	SKID_TRY(table_build(&tables->commands, analysis, skid_key_named("comm")));
	SKID_TRY(table_build(&tables->binaries, analysis, skid_key_named("dso")));
	SKID_TRY(table_build(&tables->functions, analysis, &skid_coarse_function_key));
	struct skid_ranking *functions = &tables->functions.ranking;
	bool has_stacks = false;
	SKID_VEC_EACH(section, &analysis->sections.list)
		has_stacks |= section->has_stacks;
	if (!functions->options.link_nodes || !has_stacks)
		return NULL;

	/* The callers shown are those of a row's own samples. */
	SKID_VEC_EACH(row, &functions->rows)
		functions->row_nodes.items[row->cells].frames.first = SKID_NO_ID;
	functions->options.children = false;
	struct skid_calls_options options = { .from_real_function = true,
					      .min_percent = 0.05,
					      .max_rows = HOT_ROWS,
					      .threads = analysis->names.threads };
	return skid_call_trees_build(&tables->callers, functions, &options);
}

static void print_shares(struct page *page, const char *heading, const struct skid_ranking *table)
{
	say(page, SKID_DIM, 0, heading);
	size_t first = table->section_starts[page->section], end = table->section_starts[page->section + 1];
	for (size_t i = first; i < SKID_MIN(end, first + SHARES_SHOWN); i++) {
		const struct skid_row *row = &table->rows.items[i];
		skid_buf_puts(&page->text, "  ");
		skid_row_print_key(&page->text, table, row, table->columns->keys[0], NULL, false);
		skid_buf_printf(&page->text, " %.1f%%", skid_percent(skid_row_weight(table, row).period, page->whole));
		if (i > first && page->column + pending_width(page) > page->style->width)
			break;
		put(page, NULL, 0);
	}
	page->text.size = 0;
	end_line(page);
}

static void print_states(struct page *page, const struct skid_ranking *functions)
{
	uint64_t ns[SKID_STATE_COUNT] = { 0 };
	for (size_t i = functions->section_starts[page->section]; i < functions->section_starts[page->section + 1];
	     i++) {
		const struct skid_row *row = &functions->rows.items[i];
		ns[skid_state_of_function(skid_row_location(functions, row)->function)] +=
			skid_row_cell(functions, row, 0)->self.period;
	}
	say(page, SKID_DIM, 0, "States  ");
	skid_buf_printf(&page->text, "  running %.1f%%  blocked %.1f%%  waiting to run %.1f%%",
			skid_percent(ns[SKID_STATE_RUNNING] + ns[SKID_STATE_UNSAMPLED], page->whole),
			skid_percent(ns[SKID_STATE_BLOCKED], page->whole),
			skid_percent(ns[SKID_STATE_WAITING], page->whole));
	put(page, NULL, 0);
	end_line(page);
}

/* Every wait ends in the same few kernel functions, which would crowd out the code that chose to wait. */
static bool is_crowding(const struct page *page, uint32_t location)
{
	return is_wall(page) && page->analysis->profile->locations.items[location].cpumode == PERF_RECORD_MISC_KERNEL;
}

/* Adds the heaviest chain of callers while it fits, with each one's share of the row where that falls. */
static void put_callers(struct page *page, const struct skid_call_tree *tree)
{
	const struct skid_call *calls = tree->calls.items, *call = calls;
	uint64_t before = calls ? calls->total.period : 0;
	for (size_t shown = 0; call && call->child_count;) {
		call = &calls[call->first_child];
		const struct skid_location *own = &page->analysis->profile->locations.items[calls[1].location];
		if (call == &calls[1] || (skid_state_of_function(own->function) && is_crowding(page, call->location)))
			continue; /* The first is the row itself. */
		skid_buf_puts(&page->text, shown ? page->glyphs->called_by : "");
		add_label(page, call->location);
		if (call->total.period < before - before / 20 ||
		    (!shown && calls[1].total.period < calls->total.period))
			skid_buf_printf(&page->text, " %.0f%%", skid_percent(call->total.period, calls->total.period));
		before = call->total.period;
		if (shown++ && page->column + pending_width(page) > page->style->width)
			break;
		put(page, SKID_DIM, 0);
	}
	page->text.size = 0;
}

static void print_hot_rows(struct page *page, const struct skid_ranking *table, const struct skid_call_trees *trees,
			   size_t first, size_t end)
{
	size_t name_width = strlen("Function"), binary_width = strlen("Binary");
	for (size_t i = first; i < end; i++) {
		add_label(page, table->rows.items[i].location);
		size_t width = pending_width(page);
		name_width = SKID_MAX(name_width, width);
		binary_width =
			SKID_MAX(binary_width, strlen(skid_row_location(table, &table->rows.items[i])->binary_name));
		page->text.size = 0;
	}
	bool stacks = page->analysis->sections.list.items[page->section].has_stacks && trees->count;
	name_width = SKID_MIN(name_width, page->style->width * (stacks ? 3 : 5) / 8 + 1);
	binary_width = SKID_MIN(binary_width, (size_t)MAX_BINARY_WIDTH);
	skid_buf_printf(&page->text, "%7s %*s%s %-*s  %-*s  %s", "Self", BAR_WIDTH, "", stacks ? "  Total " : "",
			(int)name_width, "Function", (int)binary_width, "Binary", stacks ? "Called by" : "");
	put(page, SKID_BOLD, 0);
	end_line(page);

	uint64_t rest = page->analysis->sections.list.items[page->section].series->kept.period;
	for (size_t i = first; i < end; i++) {
		const struct skid_row *row = &table->rows.items[i];
		const struct skid_cell *cell = skid_row_cell(table, row, 0);
		rest -= cell->self.period;
		put_share(page, NULL, cell->self.period);
		double share = skid_percent(cell->self.period,
					    skid_row_cell(table, &table->rows.items[first], 0)->self.period);
		for (int halves = (int)(share * BAR_WIDTH / 50); halves > 0; halves -= 2)
			skid_buf_puts(&page->text, halves > 1 ? page->glyphs->full : page->glyphs->half);
		put(page, SKID_HOT, BAR_WIDTH);
		if (stacks)
			put_share(page, SKID_DIM, cell->total.period);
		say(page, NULL, 0, " ");
		add_label(page, row->location);
		put(page, NULL, name_width);
		say(page, NULL, 0, "  ");
		skid_buf_name(&page->text, skid_row_location(table, row)->binary_name);
		put(page, SKID_DIM, binary_width);
		if (stacks && page->column + 2 * BAR_WIDTH < page->style->width) {
			say(page, NULL, 0, "  ");
			put_callers(page, &trees->by_row[i]);
		}
		end_line(page);
	}
	if (rest) {
		put_share(page, SKID_DIM, rest);
		say(page, SKID_DIM, 0, "in other functions; --stdio lists them all");
		end_line(page);
	}
}

/* Keeps the first frame of a long run and as many of the last as fit, or else only the last. */
static void put_run(struct page *page, const uint32_t *frames, size_t count)
{
	size_t skipped = count - SKID_MIN(count, page->style->width / 4 + 2);
	for (;; skipped++) {
		page->text.size = 0;
		for (size_t i = 0; i < count; i++) {
			if (i + 1 < count && (i ? i <= skipped : skipped + 1 >= count))
				skid_buf_puts(&page->text, i == 1 || (!i && count == 2) ? page->glyphs->dots : "");
			else
				add_label(page, frames[i]);
			if (i + 1 < count && (i > skipped || i == 1 || (!i && (skipped + 1 < count || count == 2))))
				skid_buf_puts(&page->text, page->glyphs->calls);
		}
		if (skipped + 1 >= count || page->column + pending_width(page) <= page->style->width)
			break;
	}
	put(page, NULL, 0);
}

static void print_paths(struct page *page)
{
	bool open[PATH_LINES + 1] = { 0 }; /* By depth: a later sibling follows. */
	end_line(page);
	say(page, SKID_BOLD, 0, "  Total  Call paths");
	end_line(page);
	SKID_VEC_EACH(line, &page->outline.lines) {
		put_share(page, NULL, line->period);
		open[line->depth] = !line->last;
		skid_buf_putc(&page->text, ' ');
		for (size_t depth = 1; depth < line->depth; depth++)
			skid_buf_puts(&page->text, open[depth] ? page->glyphs->trunk : "  ");
		if (line->depth)
			skid_buf_puts(&page->text, line->last ? page->glyphs->last_branch : page->glyphs->branch);
		put(page, SKID_DIM, 0);
		uint32_t *frames = &page->outline.frames.items[line->first_frame], count = 0;
		for (size_t i = 0; i < line->frame_count; i++) {
			if (i + 1 == line->frame_count || is_crowding(page, frames[0]) || !is_crowding(page, frames[i]))
				frames[count++] = frames[i];
		}
		put_run(page, frames, count);
		end_line(page);
	}
}

static struct skid_error *print_section(struct page *page, const struct tables *tables)
{
	const struct skid_profile *profile = page->analysis->profile;
	print_title(page);
	print_shares(page, "Commands", &tables->commands.ranking);
	if (is_wall(page))
		print_states(page, &tables->functions.ranking);
	else
		print_shares(page, "Binaries", &tables->binaries.ranking);
	end_line(page);

	const struct skid_ranking *table = &tables->functions.ranking;
	size_t first = table->section_starts[page->section], end = first;
	while (end < SKID_MIN(first + HOT_ROWS, table->section_starts[page->section + 1]) &&
	       skid_row_cell(table, &table->rows.items[end], 0)->self.samples)
		skid_names_want(&page->names, skid_row_location(table, &table->rows.items[end++]));
	struct skid_call_trees trees = { 0 };
	if (table->options.link_nodes && page->analysis->sections.list.items[page->section].has_stacks) {
		trees = tables->callers;
		SKID_TRY(skid_outline_build(&page->outline, page->analysis, page->section, PATH_LINES));
	}
	for (size_t i = first; i < end && trees.count; i++) {
		const struct skid_call *calls = trees.by_row[i].calls.items;
		for (const struct skid_call *call = calls; call && call->child_count; call = &calls[call->first_child])
			skid_names_want(&page->names, &profile->locations.items[calls[call->first_child].location]);
	}
	SKID_VEC_EACH(frame, &page->outline.frames)
		skid_names_want(&page->names, &profile->locations.items[*frame]);
	SKID_TRY(skid_names_resolve(&page->names));
	print_hot_rows(page, table, &trees, first, end);
	if (page->outline.lines.count)
		print_paths(page);
	return NULL;
}

struct skid_error *skid_overview_print(struct skid_buf *out, struct skid_analysis *analysis,
				       const struct skid_overview_style *style)
{
	SKID_AUTO(tables) struct tables tables = { 0 };
	SKID_TRY(tables_build(&tables, analysis));
	const char *gap = "";
	for (size_t i = 0; i < analysis->sections.list.count; i++) {
		const struct skid_series *series = analysis->sections.list.items[i].series;
		if (!series->kept.samples)
			continue;
		SKID_AUTO(page)
		struct page page = { out,
				     analysis,
				     style,
				     style->unicode ? &unicode_glyphs : &ascii_glyphs,
				     .section = i,
				     .whole = series->whole.period,
				     .names = analysis->names };
		skid_buf_puts(out, gap);
		gap = "\n";
		SKID_TRY(print_section(&page, &tables));
	}
	return NULL;
}
