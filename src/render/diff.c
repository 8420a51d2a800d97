#include "render/diff.h"

#include <inttypes.h>
#include <math.h>

#include "render/colours.h"
#include "render/json.h"

enum {
	COLUMN = 10,
	MAX_NAME_WIDTH = 48,
};

#define FALLING "\033[32m"

struct table {
	const struct skid_diff *diff;
	const struct skid_diff_style *style;
	struct skid_buf *out;
	bool is_time, is_wall;
	size_t name_width;
};

void skid_print_change(struct skid_buf *out, const struct skid_change *change)
{
	if (!change->old->period == !change->new->period)
		skid_buf_printf(out, "%+.1f%%", skid_change_percent(change));
	else
		skid_buf_puts(out, change->new->period ? "new" : "gone");
}

/* Right-aligns what was appended since @start. */
static void end_cell(struct skid_buf *out, size_t start)
{
	size_t size = out->size - start, gap = size < COLUMN ? COLUMN - size : 1;
	skid_buf_fill(out, ' ', gap);
	if (!out->failed) {
		memmove(out->data + start + gap, out->data + start, size);
		memset(out->data + start, ' ', gap);
	}
}

static void put_amount(const struct table *table, double period, bool is_change)
{
	size_t start = table->out->size;
	skid_buf_puts(table->out, is_change && period > 0 ? "+" : "");
	skid_view_amount(table->out, period, table->is_time);
	end_cell(table->out, start);
}

static void put_row(const struct table *table, const struct skid_change *change, const char *name, const char *binary)
{
	struct skid_buf *out = table->out;
	const struct skid_cost *old = change->old, *new = change->new;
	double amount = skid_change_amount(change);
	if (table->style->colour)
		skid_buf_puts(out, !change->is_real ? SKID_DIM : amount > 0 ? SKID_HOT : FALLING);
	put_amount(table, (double)old->period, false);
	put_amount(table, (double)new->period, false);
	put_amount(table, amount, true);
	if (table->is_wall) {
		double blocked = (double)new->blocked - (double)old->blocked;
		double waiting = (double)new->waiting - (double)old->waiting;
		put_amount(table, amount - blocked - waiting, true);
		put_amount(table, blocked, true);
		put_amount(table, waiting, true);
	}
	size_t start = out->size;
	skid_print_change(out, change);
	end_cell(out, start);
	skid_buf_printf(out, "  %-6s%s  %-*s%s%s\n", change->is_real ? amount > 0 ? "more" : "less" : "noise",
			table->style->colour && change->is_real ? SKID_PLAIN : "", *binary ? (int)table->name_width : 0,
			name, *binary ? "  " : "", binary);
	skid_buf_puts(out, table->style->colour && !change->is_real ? SKID_PLAIN : "");
}

static bool is_listed(const struct skid_diff *diff, const struct skid_diff_style *style,
		      const struct skid_diff_row *row)
{
	const struct skid_change *change = skid_diff_row_change(diff, row);
	return change->old->samples || (change->new->samples && !style->baseline_only);
}

static bool is_shown(const struct table *table, const struct skid_diff_row *row)
{
	const struct skid_change *change = skid_diff_row_change(table->diff, row), *whole = &table->diff->whole;
	double share = SKID_MAX(skid_percent(change->old->period, whole->old->period),
				skid_percent(change->new->period, whole->new->period));
	return is_listed(table->diff, table->style, row) && (change->is_real || share >= table->style->min_percent);
}

/* Says how much could have been missed. */
static void put_closing(const struct table *table, size_t hidden)
{
	const struct skid_diff *diff = table->diff;
	bool changed =
		diff->whole.is_real || (diff->rows.count && skid_diff_row_change(diff, diff->rows.items)->is_real);
	skid_buf_puts(table->out, hidden || !changed ? "\n" : "");
	if (hidden)
		skid_buf_printf(table->out, "%zu more within noise; --percent-limit 0 lists them\n", hidden);
	if (!changed)
		skid_buf_printf(table->out, "No change is beyond noise, which for the total is %.1f%%.\n",
				100 * diff->whole.margin / (double)SKID_MAX(diff->whole.old->period, 1));
}

static void put_costs(struct table *table)
{
	const struct skid_diff *diff = table->diff;
	const struct skid_label *labels = diff->stacks->labels.items;
	struct skid_buf *out = table->out;
	for (size_t side = 0; side < 2; side++) {
		skid_buf_puts(out, side ? "new: " : "old: ");
		skid_buf_name(out, table->style->paths[side]);
		skid_buf_printf(out, ", %" PRIu64 " samples of ", diff->costs[side].whole.samples);
		skid_buf_name(out, skid_side_series(&diff->stacks->sides[side])->name);
		skid_buf_putc(out, '\n');
	}
	SKID_AUTO(skid_vec) SKID_VEC(const struct skid_diff_row *) shown = { 0 };
	size_t noise = 0, hidden = 0;
	SKID_VEC_EACH(row, &diff->rows) {
		if (!is_shown(table, row) ||
		    (!skid_diff_row_change(diff, row)->is_real && noise++ >= table->style->max_noise)) {
			hidden += is_listed(diff, table->style, row);
			continue;
		}
		out->failed |= !SKID_VEC_PUSH(&shown, row);
		table->name_width = SKID_MAX(table->name_width, strnlen(labels[row->label].name, MAX_NAME_WIDTH));
	}
	skid_buf_printf(out, "\n%s       Old       New    Change%s    Of old          %s%s%s\n",
			table->style->colour ? SKID_BOLD : "", table->is_wall ? "   Running   Blocked   Waiting" : "",
			table->style->by_binary ? "Binary" : "Function",
			diff->options.children ? ", with its callees" : "", table->style->colour ? SKID_PLAIN : "");
	put_row(table, &diff->whole, "[total]", "");
	SKID_VEC_EACH(row, &shown) {
		const struct skid_label *label = &labels[(*row)->label];
		put_row(table, skid_diff_row_change(diff, *row), label->name, label->binary);
	}
	put_closing(table, hidden);
}

/* What perf's tables show for one row, and order it by. */
struct figure {
	const struct skid_diff_row *row;
	double baseline, value, rank;
	bool is_known;
};

static struct figure figure_of(const struct table *table, const struct skid_diff_row *row)
{
	const struct skid_change *change = skid_diff_row_change(table->diff, row), *whole = &table->diff->whole;
	struct figure figure = { row, .baseline = skid_percent(change->old->period, whole->old->period) };
	if (table->style->table == SKID_DIFF_RATIO) {
		figure.is_known = change->old->period && change->new->samples;
		figure.value = figure.is_known ? (double)change->new->period / (double)change->old->period : 0;
	} else {
		figure.is_known = change->new->samples;
		figure.value = skid_percent(change->new->period, whole->new->period) - figure.baseline;
	}
	figure.rank = table->style->table == SKID_DIFF_DELTA_ABS ? fabs(figure.value) : figure.value;
	return figure;
}

static int compare_figures(const void *left, const void *right)
{
	const struct figure *a = left, *b = right;
	return SKID_COMPARE(b->is_known, a->is_known) ?: SKID_COMPARE(b->rank, a->rank) ?: SKID_COMPARE(a->row, b->row);
}

static void put_figures(const struct table *table)
{
	static const char *const headings[] = {
		[SKID_DIFF_DELTA] = "Delta", [SKID_DIFF_DELTA_ABS] = "Delta Abs", [SKID_DIFF_RATIO] = "Ratio"
	};
	const struct skid_label *labels = table->diff->stacks->labels.items;
	struct skid_buf *out = table->out;
	SKID_AUTO(skid_vec) SKID_VEC(struct figure) figures = { 0 };
	size_t width = strlen("Shared Object");
	SKID_VEC_EACH(row, &table->diff->rows) {
		if (!is_shown(table, row))
			continue;
		out->failed |= !SKID_VEC_PUSH(&figures, figure_of(table, row));
		width = SKID_MAX(width, strnlen(labels[row->label].binary, MAX_NAME_WIDTH));
	}
	SKID_VEC_SORT(&figures, compare_figures);
	skid_buf_puts(out, "# Event '");
	skid_buf_name(out, skid_side_series(table->diff->stacks->sides)->name);
	skid_buf_printf(out, "'\n#\n# Baseline  %12s  %-*s  Symbol\n#\n", headings[table->style->table], (int)width,
			"Shared Object");
	SKID_VEC_EACH(figure, &figures) {
		const struct skid_label *label = &labels[figure->row->label];
		if (skid_diff_row_change(table->diff, figure->row)->old->samples)
			skid_buf_printf(out, "%9.2f%%  ", figure->baseline);
		else
			skid_buf_fill(out, ' ', 12);
		if (!figure->is_known)
			skid_buf_fill(out, ' ', 12);
		else if (table->style->table == SKID_DIFF_RATIO)
			skid_buf_printf(out, "%12.6f", figure->value);
		else
			skid_buf_printf(out, "%+11.2f%%", figure->value);
		skid_buf_printf(out, "  %-*s  ", (int)width, label->binary);
		skid_print_cpumode(out, label->location->cpumode);
		skid_buf_printf(out, "%s\n", label->name);
	}
}

struct skid_error *skid_diff_text_write(const struct skid_diff *diff, const struct skid_diff_style *style,
					struct skid_view_output *out)
{
	struct table table = { diff, style, &out->text, skid_side_counts_time(diff->stacks->sides),
			       .is_wall = skid_side_is_wall(diff->stacks->sides) };
	if (style->table == SKID_DIFF_COST)
		put_costs(&table);
	else
		put_figures(&table);
	return skid_view_flush(out, true);
}

static json_t *json_of_cost(const struct skid_cost *cost, bool is_wall)
{
	json_t *object = json_pack("{sI sI}", "period", (json_int_t)cost->period, "samples", (json_int_t)cost->samples);
	return skid_json_unless(
		is_wall && (json_object_set_new(object, "blocked", json_integer((json_int_t)cost->blocked)) ||
			    json_object_set_new(object, "waiting", json_integer((json_int_t)cost->waiting))),
		object);
}

static json_t *json_of_change(const struct skid_change *change, bool is_wall)
{
	double percent = skid_change_percent(change);
	return json_pack("{so so sI so sf sb}", "old", json_of_cost(change->old, is_wall), "new",
			 json_of_cost(change->new, is_wall), "change",
			 (json_int_t)(change->new->period - change->old->period), "percent",
			 isfinite(percent) ? json_real(percent) : json_null(), "margin", change->margin, "noise",
			 !change->is_real);
}

struct skid_error *skid_diff_json_write(const struct skid_diff *diff, const struct skid_diff_style *style,
					struct skid_view_output *out)
{
	const struct skid_side *side = diff->stacks->sides;
	bool is_wall = skid_side_is_wall(side);
	json_t *rows = json_array();
	int failed = 0;
	SKID_VEC_EACH(row, &diff->rows) {
		const struct skid_label *label = &diff->stacks->labels.items[row->label];
		if (!is_listed(diff, style, row))
			continue;
		json_t *object = json_pack("{ss ss}", "symbol", label->name, "dso", label->binary);
		failed |= json_object_update_new(object, json_of_change(skid_diff_row_change(diff, row), is_wall));
		failed |= json_array_append_new(rows, object);
	}
	json_t *document =
		json_pack("{so so so ss sb so so}", "old", skid_json_name(style->paths[0]), "new",
			  skid_json_name(style->paths[1]), "event", skid_json_name(skid_side_series(side)->name),
			  "unit", skid_side_counts_time(side) ? "nanoseconds" : "events", "children",
			  diff->options.children, "total", json_of_change(&diff->whole, is_wall), "rows", rows);
	return skid_json_write(skid_json_unless(failed, document), out->fd);
}
