#include "render/counts.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>

#include "count/derived.h"

/* One line: a count with its figure, or a metric alone, which has no event. */
struct line {
	const struct skid_counts *counts;
	const struct skid_counts_layout *layout;
	const struct skid_count_unit *unit;
	const char *name, *count_unit, *cgroup;
	const char *missing; /* Stands in place of the count. */
	double value, error_percent, running, running_percent;
	int decimals;
	struct skid_figure figure;
};

static const struct mode_layout {
	const char *key, *heading;
	int width;
	bool with_cpus;
} modes[] = {
	[SKID_COUNT_TOTAL] = { NULL, "", 0, false },
	[SKID_COUNT_PER_CPU] = { "cpu", "CPU      ", -8, false },
	[SKID_COUNT_PER_CORE] = { "core", "core             cpus ", -16, true },
	[SKID_COUNT_PER_DIE] = { "die", "die          cpus ", -12, true },
	[SKID_COUNT_PER_SOCKET] = { "socket", "socket cpus ", -6, true },
	[SKID_COUNT_PER_THREAD] = { "thread", "             comm-pid ", 21, false },
};

static void add_padded(struct skid_buf *out, const char *name, int width)
{
	size_t length = strlen(name), room = abs(width), padding = room > length ? room - length : 0;
	skid_buf_fill(out, ' ', width > 0 ? padding : 0);
	skid_buf_name(out, name);
	skid_buf_fill(out, ' ', width < 0 ? padding : 0);
}

static void add_count(struct skid_buf *out, const struct line *line, bool big_numbers, int width)
{
	char digits[400], grouped[540];
	snprintf(digits, sizeof(digits), "%.*f", line->decimals, line->value);
	size_t whole = strspn(digits, "0123456789"), length = 0;
	for (size_t i = 0; digits[i]; i++) {
		if (big_numbers && i && i < whole && (whole - i) % 3 == 0)
			grouped[length++] = ',';
		grouped[length++] = digits[i];
	}
	grouped[length] = '\0';
	add_padded(out, line->missing ?: grouped, width);
}

static void add_text_line(struct skid_buf *out, const struct line *line)
{
	const struct mode_layout *mode = &modes[line->counts->mode];
	const struct skid_figure *figure = &line->figure;
	if (line->layout->interval_end > 0)
		skid_buf_printf(out, "%16.9f ", line->layout->interval_end);
	add_padded(out, line->unit->label, mode->width);
	skid_buf_puts(out, mode->key ? " " : "");
	if (mode->with_cpus)
		skid_buf_printf(out, "%4u ", line->unit->cpus);
	add_count(out, line, line->layout->big_numbers, 18);
	skid_buf_putc(out, ' ');
	add_padded(out, line->count_unit, -4);
	skid_buf_putc(out, ' ');
	add_padded(out, line->name, -32);
	if (line->cgroup) {
		skid_buf_putc(out, ' ');
		add_padded(out, line->cgroup, -16);
	}
	if (figure->unit)
		skid_buf_printf(out, " # %*.*f%s", 8 - figure->percent, figure->decimals, figure->value,
				figure->percent		? "% "
				: figure->decimals == 2 ? "  "
							: " ");
	add_padded(out, figure->unit ?: "", figure->unit ? -26 : -38);
	if (line->error_percent > 0)
		skid_buf_printf(out, "  ( +-%6.2f%% )", line->error_percent);
	if (line->running_percent < 99.995)
		skid_buf_printf(out, "  (%.2f%%)", line->running_percent);
	while (out->size && out->data[out->size - 1] == ' ')
		out->size--;
	skid_buf_putc(out, '\n');
}

/* A field that holds the separator is quoted, so that columns stay in place. */
static void add_field(struct skid_buf *out, const char *text, const char *separator)
{
	SKID_AUTO(skid_buf) struct skid_buf safe = { 0 };
	skid_buf_name(&safe, text);
	bool quoted = (*separator && strstr(skid_buf_string(&safe), separator)) || strchr(text, '"');
	skid_buf_fill(out, '"', quoted);
	for (size_t i = 0; i < safe.size; i++)
		skid_buf_fill(out, safe.data[i], safe.data[i] == '"' ? 2 : 1);
	skid_buf_fill(out, '"', quoted);
}

static void add_separated_line(struct skid_buf *out, const struct line *line)
{
	const struct mode_layout *mode = &modes[line->counts->mode];
	const char *separator = line->layout->separator;
	if (line->layout->interval_end > 0)
		skid_buf_printf(out, "%.9f%s", line->layout->interval_end, separator);
	add_field(out, line->unit->label, separator);
	skid_buf_puts(out, mode->key ? separator : "");
	if (mode->with_cpus)
		skid_buf_printf(out, "%u%s", line->unit->cpus, separator);
	add_count(out, line, false, 0);
	const char *fields[] = { line->count_unit, line->name, line->cgroup };
	for (size_t i = 0; i < SKID_COUNT(fields) - !line->cgroup; i++) {
		skid_buf_puts(out, separator);
		add_field(out, fields[i], separator);
	}
	if (line->counts->elapsed.count > 1)
		skid_buf_printf(out, "%s%.2f%%", separator, line->error_percent);
	if (*line->name)
		skid_buf_printf(out, "%s%.0f%s%.2f%s", separator, line->running, separator, line->running_percent,
				separator);
	else
		skid_buf_printf(out, "%s%s%s", separator, separator, separator);
	if (line->figure.unit)
		skid_buf_printf(out, "%.*f", line->figure.decimals, line->figure.value);
	skid_buf_puts(out, separator);
	add_field(out, line->figure.unit ?: "", separator);
	skid_buf_putc(out, '\n');
}

static void add_json_string(struct skid_buf *out, const char *key, const char *text)
{
	SKID_AUTO(skid_buf) struct skid_buf safe = { 0 };
	skid_buf_name(&safe, text);
	json_auto_t *string = json_string(skid_buf_string(&safe));
	SKID_AUTO(skid_heap) char *quoted = json_dumps(string, JSON_ENCODE_ANY);
	out->failed |= !quoted;
	skid_buf_printf(out, "\"%s\" : %s, ", key, quoted ?: "");
}

static void add_json_line(struct skid_buf *out, const struct line *line)
{
	const struct mode_layout *mode = &modes[line->counts->mode];
	skid_buf_putc(out, '{');
	if (line->layout->interval_end > 0)
		skid_buf_printf(out, "\"interval\" : %.9f, ", line->layout->interval_end);
	if (mode->key)
		add_json_string(out, mode->key, line->unit->label + (line->counts->mode == SKID_COUNT_PER_CPU ? 3 : 0));
	if (mode->with_cpus)
		skid_buf_printf(out, "\"aggregate-number\" : %u, ", line->unit->cpus);
	if (*line->name) {
		if (line->missing)
			add_json_string(out, "counter-value", line->missing);
		else
			skid_buf_printf(out, "\"counter-value\" : \"%f\", ",
					line->decimals ? line->value : round(line->value));
		add_json_string(out, "unit", line->count_unit);
		add_json_string(out, "event", line->name);
		if (line->cgroup)
			add_json_string(out, "cgroup", line->cgroup);
		if (line->counts->elapsed.count > 1)
			skid_buf_printf(out, "\"variance\" : %.2f, ", line->error_percent);
		skid_buf_printf(out, "\"event-runtime\" : %.0f, \"pcnt-running\" : %.2f, ", line->running,
				line->running_percent);
	}
	if (line->figure.unit) {
		skid_buf_printf(out, "\"metric-value\" : \"%f\", ", line->figure.value);
		add_json_string(out, "metric-unit", line->figure.unit);
	}
	out->size -= out->failed ? 0 : strlen(", ");
	skid_buf_puts(out, "}\n");
}

static void add_line(struct skid_buf *out, const struct line *line)
{
	(line->layout->json ? add_json_line : line->layout->separator ? add_separated_line : add_text_line)(out, line);
}

static void add_event_line(struct skid_buf *out, struct line line, size_t row, size_t unit)
{
	const struct skid_counts *counts = line.counts;
	const struct skid_event *event = counts->rows.items[row].event;
	const struct skid_count_cell *cell = skid_counts_cell(counts, row, unit);
	line.unit = &counts->units.items[unit];
	line.name = counts->rows.items[row].name;
	line.count_unit = event->unit;
	line.cgroup = event->cgroup;
	line.value = cell->value.mean;
	line.decimals = event->scale != floor(event->scale) ? 2 : 0;
	if (cell->value.count == 0)
		line.missing = event->refusal && event->refusal->errnum != EACCES ? "<not supported>" : "<not counted>";
	line.error_percent = line.value > 0 ? 100 * skid_spread_error(&cell->value) / line.value : 0;
	line.running = cell->running / counts->elapsed.count;
	line.running_percent = cell->enabled > cell->running ? 100 * cell->running / cell->enabled : 100;
	line.figure = skid_derived_figure(counts, row, unit);
	if (cell->present && (!line.layout->metrics_only || line.figure.unit))
		add_line(out, &line);
}

static void add_metric_line(struct skid_buf *out, struct line line, const struct skid_chosen_metric *chosen,
			    size_t unit)
{
	const struct skid_metric *metric = chosen->metric;
	SKID_AUTO(skid_buf) struct skid_buf label = { 0 };
	skid_buf_printf(&label, "%s%s%s", metric->unit, *metric->unit ? "  " : "", metric->name);
	if (metric->pmu)
		skid_buf_printf(&label, " [%s]", metric->pmu);
	line.unit = &line.counts->units.items[unit];
	line.name = line.count_unit = line.missing = "";
	line.running_percent = 100;
	line.figure = (struct skid_figure){ skid_metric_value(chosen, line.counts, unit), skid_buf_string(&label),
					    *metric->unit == '%' ? 1 : 3, false };
	add_line(out, &line);
}

static void add_times(struct skid_buf *out, const struct skid_counts *counts)
{
	double elapsed = counts->elapsed.mean, error = skid_spread_error(&counts->elapsed);
	if (counts->elapsed.count > 1) {
		int decimals = error > 1e-7 ? (int)fmax(ceil(-log10(error)), 0) + 2 : 9;
		skid_buf_printf(out, "\n%18.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n\n", decimals, elapsed,
				decimals, error, elapsed > 0 ? 100 * error / elapsed : 0);
		return;
	}
	skid_buf_printf(out, "\n%18.9f seconds time elapsed\n\n", elapsed);
	if (counts->user.count > 0)
		skid_buf_printf(out, "%18.9f seconds user\n%18.9f seconds sys\n\n", counts->user.mean,
				counts->system.mean);
}

void skid_render_counts(struct skid_buf *out, const struct skid_counts *counts, const struct skid_metrics *metrics,
			const struct skid_counts_layout *layout)
{
	bool text = !layout->json && !layout->separator, summary = text && !(layout->interval_end > 0);
	if (summary) {
		skid_buf_puts(out, "\n Performance counter stats for ");
		skid_buf_name(out, layout->subject);
		if (counts->elapsed.count > 1)
			skid_buf_printf(out, " (%.0f runs)", counts->elapsed.count);
		skid_buf_puts(out, ":\n\n");
	} else if (text && layout->interval_heading) {
		skid_buf_printf(out, "#%15s %s%18s unit events\n", "time", modes[counts->mode].heading, "counts");
	}
	/* As in perf, CPUs and threads are listed under each event, and events under each core, die or socket. */
	struct line line = { .counts = counts, .layout = layout };
	size_t rows = counts->rows.count, units = counts->units.count;
	bool by_unit = modes[counts->mode].with_cpus;
	for (size_t i = 0; i < rows * units && !(layout->metrics_only && metrics->chosen.count); i++)
		add_event_line(out, line, by_unit ? i % rows : i / units, by_unit ? i / rows : i % units);
	for (size_t unit = 0; unit < units; unit++) {
		SKID_VEC_EACH(chosen, &metrics->chosen)
			add_metric_line(out, line, chosen, unit);
	}
	if (summary)
		add_times(out, counts);
}
