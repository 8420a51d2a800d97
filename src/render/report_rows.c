/* A long table has few distinct cells in most columns, so each column remembers the text of its recent ones. */
#include "render/report_rows.h"

#include "analyse/description.h"

enum {
	KNOWN_A_COLUMN = 256,
	ROWS_AHEAD = 8,
	COPY_STEP = 32,
};

/* Cells of a column that have the same are alike. Zeros stand for one that is not worth remembering. */
struct identity {
	uint64_t first, second;
};

struct skid_known_cell {
	struct identity identity;
	size_t size;
	char text[3 * COPY_STEP]; /* With its padding, and what parts it from the column before. */
};

struct line {
	const struct skid_row *row;
	const char *values[SKID_MAX_COLUMNS + 1]; /* Where each sample key's starts, and where the last ends. */
};

bool skid_row_writer_start(struct skid_row_writer *writer, const struct skid_report *report,
			   const struct skid_section *section, const size_t *widths)
{
	const struct skid_columns *columns = report->table->columns;
	writer->report = report;
	writer->section = section;
	memcpy(writer->widths, widths, sizeof(writer->widths));
	writer->value_count = 0;
	for (size_t key = 0; key < columns->key_count; key++) {
		for (size_t i = 0; i < columns->shown.count; i++) {
			if (columns->shown.items[i].key == columns->keys[key])
				writer->value_of_column[i] = (uint8_t)writer->value_count;
		}
		writer->value_count += columns->keys[key]->of_sample != NULL;
	}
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
		__builtin_prefetch(later->text + later->size);
		__builtin_prefetch(skid_row_cell(table, &line->row[ROWS_AHEAD], 0));
	}
	const char *value = table->values[line->row->values].text;
	for (size_t i = 0; i < writer->value_count; i++) {
		line->values[i] = value;
		value = skid_description_skip(value);
	}
	line->values[writer->value_count] = value;
}

SKID_INLINE struct identity identity_of(const struct skid_row_writer *writer, const struct line *line, size_t index)
{
	const struct skid_ranking *table = writer->report->table;
	const struct skid_column *column = &table->columns->shown.items[index];
	if (column->metric) {
		if (writer->section->series_count > 2)
			return (struct identity){ 0 };
		uint64_t last = column->metric->of(skid_row_cell(table, line->row, writer->section->series_count - 1));
		return (struct identity){ ~last, writer->section->series_count == 1
							 ? 0
							 : column->metric->of(skid_row_cell(table, line->row, 0)) };
	}
	if (column->key->of_place)
		return (struct identity){ .first = (uintptr_t)skid_row_key_location(table, line->row, column->key) };
	const char *const *value = &line->values[writer->value_of_column[index]];
	size_t size = (size_t)(value[1] - value[0]), word = sizeof(uint64_t);
	if (size <= word)
		return (struct identity){ skid_description_word(*value, size),
					  column->key->is_sum ? skid_row_cell(table, line->row, 0)->self.samples : 0 };
	if (size > 2 * word || column->key->is_sum)
		return (struct identity){ 0 };
	return (struct identity){ skid_description_word(*value, word),
				  skid_description_word(*value + word, size - word) };
}

/* Sets *@known to the place for this cell, or NULL. Gives whether it is there already. */
SKID_INLINE bool recall(struct skid_row_writer *writer, size_t index, struct identity identity,
			struct skid_known_cell **known)
{
	if (!identity.first) {
		*known = NULL;
		return false;
	}
	size_t slot = (identity.first ^ identity.second >> 8) * 0x9e3779b97f4a7c15 >> 56;
	*known = &writer->known[index * KNOWN_A_COLUMN + slot];
	return (*known)->identity.first == identity.first && (*known)->identity.second == identity.second;
}

static void format_key(const struct skid_row_writer *writer, struct skid_buf *out, const struct line *line,
		       size_t index)
{
	const struct skid_report *report = writer->report;
	const struct skid_key *key = report->table->columns->shown.items[index].key;
	struct skid_value value = key->of_place ? key->of_place(skid_row_key_location(report->table, line->row, key))
						: skid_description_value(line->values[writer->value_of_column[index]]);
	struct skid_key_output output = skid_row_output(report->table, line->row, key, value);
	output.names = report->names;
	output.full_paths = report->style->full_paths;
	key->print(out, &output);
}

void skid_row_writer_measure(struct skid_row_writer *writer, size_t index)
{
	const struct skid_column_list *columns = &writer->report->table->columns->shown;
	struct line line;
	read_line(writer, index, &line);
	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].metric || writer->report->style->widths[i])
			continue;
		struct identity identity = identity_of(writer, &line, i);
		struct skid_known_cell *known;
		if (recall(writer, i, identity, &known))
			continue;
		if (known)
			known->identity = identity;
		writer->text.size = 0;
		format_key(writer, &writer->text, &line, i);
		writer->widths[i] = SKID_MAX(writer->widths[i], writer->text.size);
	}
}

static void print_figure(struct skid_buf *out, const struct skid_metric *metric, uint64_t figure,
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
	const struct skid_metric *metric = table->columns->shown.items[index].metric;
	size_t width = writer->report->style->separator ? 1 : writer->widths[index] / writer->section->series_count;
	for (size_t i = 0; i < writer->section->series_count; i++)
		print_figure(out, metric, metric->of(skid_row_cell(table, line->row, i)), &writer->section->series[i],
			     width);
}

static void print_cell(const struct skid_row_writer *writer, struct skid_buf *out, const struct line *line,
		       size_t index)
{
	const struct skid_column_list *columns = &writer->report->table->columns->shown;
	const struct skid_key *key = columns->items[index].key;
	const char *separator = writer->report->style->separator;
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
	size_t count = writer->report->table->columns->shown.count;
	struct line line;
	read_line(writer, index, &line);
	for (size_t i = 0; i < count; i++) {
		struct identity identity = identity_of(writer, &line, i);
		struct skid_known_cell *known;
		char *room = skid_buf_reserve(out, sizeof(known->text));
		if (!room)
			return;
		if (recall(writer, i, identity, &known)) {
			/* A fixed size is one move, where any other is a call. */
			for (size_t done = 0; done < known->size; done += COPY_STEP)
				memcpy(room + done, known->text + done, COPY_STEP);
			out->size += known->size;
			continue;
		}
		size_t start = out->size;
		print_cell(writer, out, &line, i);
		if (known && out->size - start <= sizeof(known->text)) {
			known->identity = identity;
			known->size = out->size - start;
			memcpy(known->text, out->data + start, known->size);
		}
	}
	skid_buf_putc(out, '\n');
}
