/*
 * A long table has few distinct cells in most columns, so each column remembers the text of its recent ones. The last
 * columns of a line are remembered as one, if their values are short enough.
 */
#include "render/report_rows.h"

#include "analyse/description.h"

enum {
	KNOWN_A_COLUMN = 256,
	ROWS_AHEAD = 12,
	COPY_STEP = 32,
	WORD = sizeof(uint64_t),
};

/* What decides a text. It starts with 0 for one that is not worth remembering. */
struct identity {
	uint64_t first, second, third, fourth; /* An array would be kept in memory, which stalls. */
};

struct skid_known_text {
	struct identity identity;
	size_t size;
	char text[4 * COPY_STEP]; /* With its padding, and what parts it from the column before. */
};

/* One row. Its values are found as they are needed. */
struct line {
	const struct skid_row *row;
	const char *values[SKID_MAX_COLUMNS + 1]; /* Where each sample key's starts. */
	size_t last_found;
	const char *end;
};

static void plan_columns(struct skid_row_writer *writer, const struct skid_columns *columns)
{
	size_t value_count = 0;
	writer->column_count = columns->shown.count;
	for (size_t i = 0; i < columns->shown.count; i++)
		writer->plans[i] = (struct skid_column_plan){ .column = columns->shown.items[i] };
	for (size_t key = 0; key < columns->key_count; key++) {
		for (size_t i = 0; i < columns->shown.count; i++) {
			if (columns->shown.items[i].key == columns->keys[key])
				writer->plans[i].value = value_count;
		}
		value_count += columns->keys[key]->of_sample != NULL;
	}
	for (size_t i = columns->shown.count; i--; value_count--) {
		const struct skid_key *key = columns->shown.items[i].key;
		if (!key || !key->of_sample || key->is_sum || writer->plans[i].value + 1 != value_count)
			break;
		writer->plans[i].ends_alike = true;
	}
}

bool skid_row_writer_start(struct skid_row_writer *writer, const struct skid_report *report,
			   const struct skid_section *section, const size_t *widths)
{
	const struct skid_columns *columns = report->table->columns;
	writer->report = report;
	writer->section = section;
	memcpy(writer->widths, widths, sizeof(writer->widths));
	plan_columns(writer, columns);
	size_t count = columns->shown.count * KNOWN_A_COLUMN;
	writer->known = writer->known ?: reallocarray(NULL, count, sizeof(*writer->known));
	for (size_t i = 0; writer->known && i < count; i++)
		writer->known[i].identity = (struct identity){ 0 };
	return writer->known && !writer->text.failed;
}

void skid_row_writer_cleanup(struct skid_row_writer *writer)
{
	free(writer->known);
	skid_buf_cleanup(&writer->text);
}

/* Sorted rows point all over memory, so those that follow are asked for. */
SKID_INLINE void read_line(const struct skid_row_writer *writer, size_t index, struct line *line)
{
	const struct skid_ranking *table = writer->report->table;
	line->row = &table->rows.items[index];
	if (index + 2 * ROWS_AHEAD < table->rows.count) {
		__builtin_prefetch(&table->values[line->row[2 * ROWS_AHEAD].values]);
		const struct skid_interned *later = &table->values[line->row[ROWS_AHEAD].values];
		__builtin_prefetch(later->text);
		__builtin_prefetch(later->text + later->size / 2);
		__builtin_prefetch(later->text + later->size);
		__builtin_prefetch(skid_row_cell(table, &line->row[ROWS_AHEAD], 0));
	}
	const struct skid_interned *values = &table->values[line->row->values];
	line->values[0] = values->text;
	line->last_found = 0;
	line->end = values->text + values->size - SKID_DESCRIPTION_TAIL;
}

SKID_INLINE const char *value_at(struct line *line, size_t position)
{
	for (; line->last_found < position; line->last_found++)
		line->values[line->last_found + 1] = skid_description_skip(line->values[line->last_found]);
	return line->values[position];
}

SKID_INLINE uint64_t word_at(const char *bytes, size_t size, size_t offset)
{
	return offset < size ? skid_description_word(bytes + offset, size - offset) : 0;
}

SKID_INLINE struct identity identity_of_bytes(const char *bytes, size_t size)
{
	if (size > sizeof(struct identity))
		return (struct identity){ 0 };
	return (struct identity){ word_at(bytes, size, 0), word_at(bytes, size, WORD), word_at(bytes, size, 2 * WORD),
				  word_at(bytes, size, 3 * WORD) };
}

SKID_INLINE uint64_t figure_at(const struct skid_row_writer *writer, const struct line *line,
			       const struct skid_quantity *metric, size_t series)
{
	return series < writer->section->series_count
		       ? metric->of(skid_row_cell(writer->report->table, line->row, series))
		       : 0;
}

/* Sets *@end to the column after the last that the result stands for. */
SKID_INLINE struct identity identity_of(const struct skid_row_writer *writer, struct line *line, size_t index,
					size_t *end)
{
	const struct skid_ranking *table = writer->report->table;
	const struct skid_column_plan *plan = &writer->plans[index];
	const struct skid_key *key = plan->column.key;
	const struct skid_quantity *metric = plan->column.metric;
	*end = index + 1;
	if (metric && writer->section->series_count > sizeof(struct identity) / WORD)
		return (struct identity){ 0 };
	if (metric)
		return (struct identity){ ~figure_at(writer, line, metric, 0), figure_at(writer, line, metric, 1),
					  figure_at(writer, line, metric, 2), figure_at(writer, line, metric, 3) };
	if (key->of_place)
		return (struct identity){ .first = (uintptr_t)skid_row_key_location(table, line->row, key) };
	const char *value = value_at(line, plan->value);
	if (plan->ends_alike && line->end - value <= (ptrdiff_t)sizeof(struct identity)) {
		*end = writer->column_count;
		return identity_of_bytes(value, (size_t)(line->end - value));
	}
	if (key->is_sum)
		return (struct identity){ ~skid_row_cell(table, line->row, 0)->self.samples,
					  .second = skid_description_value(value).number };
	if (plan->ends_alike && *end == writer->column_count)
		return (struct identity){ 0 };
	return identity_of_bytes(value, (size_t)(value_at(line, plan->value + 1) - value));
}

/* Sets *@known to the place for this text, or NULL. Gives whether it is there already. */
SKID_INLINE bool recall(struct skid_row_writer *writer, size_t index, struct identity identity,
			struct skid_known_text **known)
{
	*known = NULL;
	if (!identity.first)
		return false;
	uint64_t hash = skid_hash_pair(identity.first ^ identity.third >> 1, identity.second ^ identity.fourth >> 1);
	*known = &writer->known[index * KNOWN_A_COLUMN + hash % KNOWN_A_COLUMN];
	const struct identity *stored = &(*known)->identity;
	return stored->first == identity.first && stored->second == identity.second &&
	       stored->third == identity.third && stored->fourth == identity.fourth;
}

static void format_key(const struct skid_row_writer *writer, struct skid_buf *out, struct line *line, size_t index)
{
	const struct skid_report *report = writer->report;
	const struct skid_key *key = report->table->columns->shown.items[index].key;
	struct skid_key_output output;
	if (key->of_place)
		output.value = key->of_place(skid_row_key_location(report->table, line->row, key));
	else
		output.value = skid_description_value(value_at(line, writer->plans[index].value));
	skid_row_output(report->table, line->row, key, &output);
	output.names = report->names;
	output.full_paths = report->style->full_paths;
	size_t start = out->size;
	key->print(out, &output);
	while (writer->nesting.is_nested && out->size > start && out->data[start] == ' ')
		memmove(out->data + start, out->data + start + 1, --out->size - start);
}

void skid_row_writer_measure(struct skid_row_writer *writer, size_t index)
{
	struct line line;
	read_line(writer, index, &line);
	for (size_t first = 0, end = 1; first < writer->column_count; first = end++) {
		if (writer->plans[first].column.metric)
			continue;
		struct identity identity = identity_of(writer, &line, first, &end);
		struct skid_known_text *known;
		if (recall(writer, first, identity, &known))
			continue;
		if (known)
			known->identity = identity;
		for (size_t i = first; i < end; i++) {
			writer->text.size = 0;
			format_key(writer, &writer->text, &line, i);
			if (!writer->report->style->widths[i])
				writer->widths[i] = SKID_MAX(writer->widths[i], writer->text.size);
		}
	}
}

static void print_figure(struct skid_buf *out, const struct skid_quantity *metric, uint64_t figure,
			 const struct skid_series *series, size_t width)
{
	skid_buf_putc(out, ' ');
	if (metric->is_share)
		skid_buf_printf(out, "%*.2f%%", (int)SKID_MAX(width, 2) - 2,
				skid_percent(figure, series->whole.period));
	else
		skid_buf_decimal(out, figure, width - 1, ' ');
}

static void print_figures(const struct skid_row_writer *writer, struct skid_buf *out, const struct line *line,
			  size_t index)
{
	const struct skid_ranking *table = writer->report->table;
	const struct skid_quantity *metric = table->columns->shown.items[index].metric;
	size_t width = writer->report->style->separator ? 1 : writer->widths[index] / writer->section->series_count;
	for (size_t i = 0; i < writer->section->series_count; i++)
		print_figure(out, metric, metric->of(skid_row_cell(table, line->row, i)), &writer->section->series[i],
			     width);
}

static void print_cell(const struct skid_row_writer *writer, struct skid_buf *out, struct line *line, size_t index)
{
	const struct skid_column_list *columns = &writer->report->table->columns->shown;
	const struct skid_key *key = columns->items[index].key;
	const char *separator = writer->report->style->separator;
	if (key && writer->nesting.key_indent && (!index || columns->items[index - 1].metric))
		skid_buf_fill(out, ' ', writer->nesting.key_indent);
	if (!separator)
		skid_buf_puts(out, "  ");
	else if (index)
		skid_buf_puts(out, separator);
	size_t start = out->size, width = writer->widths[index];
	if (key) {
		format_key(writer, out, line, index);
		out->size = SKID_MIN(out->size, start + width);
		/* As in perf, a separator inside a name becomes a dot. */
		for (size_t i = start; separator && i < out->size; i++)
			out->data[i] = out->data[i] == *separator ? '.' : out->data[i];
	} else {
		print_figures(writer, out, line, index);
	}
	bool right = key && key->right_aligned;
	if (right || index + 1 < columns->count)
		skid_buf_pad(out, start, width, !right);
}

void skid_row_writer_print(struct skid_row_writer *writer, struct skid_buf *out, size_t index)
{
	struct line line;
	read_line(writer, index, &line);
	for (size_t first = 0, end; first < writer->column_count; first = end) {
		struct identity identity = identity_of(writer, &line, first, &end);
		struct skid_known_text *known;
		char *room = skid_buf_reserve(out, sizeof(known->text));
		if (!room)
			return;
		if (recall(writer, first, identity, &known)) {
			/* A fixed size is one move, where any other is a call. */
			for (size_t done = 0; done < known->size; done += COPY_STEP)
				memcpy(room + done, known->text + done, COPY_STEP);
			out->size += known->size;
			continue;
		}
		size_t start = out->size;
		for (size_t i = first; i < end; i++)
			print_cell(writer, out, &line, i);
		if (known && out->size - start <= sizeof(known->text)) {
			known->identity = identity;
			known->size = out->size - start;
			memcpy(known->text, out->data + start, known->size);
		}
	}
	skid_buf_putc(out, '\n');
}
