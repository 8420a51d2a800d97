#include "render/fates.h"

#include <math.h>

#include "base/parallel_text.h"
#include "render/script_worker.h"

enum {
	ROWS_A_JOB = 512,
	WIDEST_KEY = 48, /* A longer one shifts its own line only. */
	ADDRESS_WIDTH = 16,
};

struct printer {
	const struct skid_fate_table *table;
	const struct skid_fate_style *style;
	int fd;
	struct skid_buf out; /* For all but the rows. */
	const struct skid_fate_section *section; /* The one at hand, to which the rest belongs. */
	struct skid_fate_columns columns;
	size_t widths[SKID_MAX_FATE_KEYS];
};

static void printer_cleanup(struct printer *printer)
{
	skid_buf_cleanup(&printer->out);
}

static struct skid_error *print_rows(struct printer *printer,
				     void (*format)(void *, struct skid_buf *, size_t, unsigned))
{
	struct skid_parallel_text rows = { printer, format, printer->section->row_count, ROWS_A_JOB,
					   printer->table->names.threads };
	SKID_TRY(skid_buf_flush(&printer->out, printer->fd, "standard output"));
	return skid_parallel_text_write(&rows, printer->fd, "standard output");
}

/* Gives its length. */
static size_t add_key(const struct printer *printer, struct skid_buf *out, const struct skid_key *key,
		      const struct skid_fate_row *row)
{
	size_t start = out->size;
	key->print(out, &(struct skid_key_output){ key->of_place(row->location), row->location, &printer->table->names,
						   .full_paths = printer->style->full_paths || printer->style->json });
	return out->size - start;
}

/* With two decimals. */
static void add_percent(struct skid_buf *out, double percent, size_t width)
{
	uint64_t hundredths = (uint64_t)(percent * 100 + 0.5);
	skid_buf_decimal(out, hundredths / 100, width, ' ');
	skid_buf_putc(out, '.');
	skid_buf_decimal(out, hundredths % 100, 2, '0');
}

/* One standard deviation of a count, as a share of that count. */
static double error_percent(const struct skid_fate_totals *totals)
{
	return 100 / sqrt(totals->samples);
}

static void add_figures(struct skid_buf *out, const struct skid_fate_section *section, uint64_t period,
			const struct skid_fate_totals *totals, struct skid_fate_columns columns)
{
	add_percent(out, skid_percent(period, section->period), 4);
	skid_buf_putc(out, '%');
	skid_buf_decimal(out, totals->samples, 11, ' ');
	add_percent(out, error_percent(totals), 4);
	skid_buf_putc(out, '%');
	skid_fate_print_cells(out, columns, totals);
}

static void add_traps(struct skid_buf *out, const struct skid_fate_totals *totals)
{
	if (totals->facts[SKID_FACT_TRAPPED]) {
		skid_buf_puts(out, "  traps: ");
		skid_fate_print_traps(out, totals);
	}
	skid_buf_putc(out, '\n');
}

static void add_legend(struct skid_buf *out, const struct skid_fate_term *terms, uint32_t shown, const char *kind)
{
	for (; shown; shown &= shown - 1)
		skid_buf_printf(out, "# %-7s  %s %s\n", terms[__builtin_ctz(shown)].heading, kind,
				terms[__builtin_ctz(shown)].help);
}

static void add_headings(struct printer *printer, const struct skid_fate_section *section,
			 struct skid_fate_columns columns, const size_t *widths)
{
	const struct skid_fate_table *table = printer->table;
	struct skid_buf *out = &printer->out;
	skid_buf_printf(out, "# %u sample%s of '", section->totals.samples, section->totals.samples == 1 ? "" : "s");
	skid_buf_name(out, section->event->name);
	skid_buf_printf(out, "', from %s\n#\n", skid_fate_source_name(section->source));
	skid_buf_puts(out, "# Error    the sampling error of the row's count, relative to that count\n");
	add_legend(out, skid_facts, columns.facts, "share that");
	add_legend(out, skid_measures, columns.measures, "mean");
	skid_buf_puts(out, "# -        unknown\n#\n#  Share    Samples   Error");
	skid_fate_print_headings(out, columns);
	skid_buf_printf(out, "  %*s", ADDRESS_WIDTH, "Address");
	for (size_t i = 0; i < table->key_count; i++)
		skid_buf_printf(out, "  %-*s", i + 1 < table->key_count ? (int)widths[i] : 0, table->keys[i]->heading);
	skid_buf_putc(out, '\n');
	size_t start = out->size;
	add_figures(out, section, section->period, &section->totals, columns);
	if (!out->failed)
		out->data[start] = '#';
	skid_buf_printf(out, "  %*s", ADDRESS_WIDTH, "(all)");
	add_traps(out, &section->totals);
}

static void add_text_row(void *context, struct skid_buf *out, size_t index, SKID_UNUSED unsigned worker)
{
	const struct printer *printer = context;
	const struct skid_fate_row *row = &printer->section->rows[index];
	struct skid_fate_totals totals = skid_fate_row_totals(printer->section, index);
	add_figures(out, printer->section, row->period, &totals, printer->columns);
	skid_buf_puts(out, "  ");
	skid_buf_hex(out, row->address, ADDRESS_WIDTH, ' ');
	for (size_t key = 0; key < printer->table->key_count; key++) {
		skid_buf_puts(out, "  ");
		size_t length = add_key(printer, out, printer->table->keys[key], row);
		skid_buf_fill(out, ' ', printer->widths[key] - SKID_MIN(length, printer->widths[key]));
	}
	add_traps(out, &totals);
}

static struct skid_error *print_text(struct printer *printer, const struct skid_fate_section *section)
{
	const struct skid_fate_table *table = printer->table;
	struct skid_buf *out = &printer->out;
	printer->section = section;
	printer->columns = skid_fate_columns_of(&section->totals);
	size_t *widths = printer->widths;
	for (size_t key = 0; key + 1 < table->key_count; key++) {
		widths[key] = strlen(table->keys[key]->heading);
		for (size_t i = 0; i < section->row_count && widths[key] < WIDEST_KEY; i++) {
			size_t length = add_key(printer, out, table->keys[key], &section->rows[i]);
			out->size -= length;
			widths[key] = SKID_MAX(widths[key], SKID_MIN(length, (size_t)WIDEST_KEY));
		}
	}
	if (section != table->sections.items)
		skid_buf_putc(out, '\n');
	if (!printer->style->quiet)
		add_headings(printer, section, printer->columns, widths);
	return print_rows(printer, add_text_row);
}

static void add_json_name(struct skid_buf *out, const char *before, const char *name)
{
	skid_buf_puts(out, before);
	skid_script_quote_name(out, name);
}

static void add_json_figures(struct skid_buf *out, const struct skid_fate_section *section, uint64_t period,
			     const struct skid_fate_totals *totals)
{
	skid_buf_puts(out, ",\"samples\":");
	skid_buf_decimal(out, totals->samples, 0, ' ');
	skid_buf_puts(out, ",\"period\":");
	skid_buf_decimal(out, period, 0, ' ');
	skid_buf_puts(out, ",\"percent\":");
	add_percent(out, skid_percent(period, section->period), 0);
	skid_buf_puts(out, ",\"error_percent\":");
	add_percent(out, error_percent(totals), 0);
	skid_fate_print_json(out, totals);
	skid_buf_putc(out, '}');
}

static void add_json_place(const struct printer *printer, struct skid_buf *out, const struct skid_fate_row *row)
{
	const struct skid_fate_table *table = printer->table;
	const struct skid_location *location = row->location;
	bool by_function = false, by_instruction = false;
	skid_buf_puts(out, ",\"address\":\"0x");
	skid_buf_hex(out, row->address, 0, ' ');
	skid_buf_putc(out, '"');
	for (size_t i = 0; i < table->key_count; i++) {
		const struct skid_key *key = table->keys[i];
		if (key->shows_function && !(key->detail & SKID_DETAIL_LINE)) {
			by_function = true;
			by_instruction |= key->detail & SKID_DETAIL_OFFSET;
			continue;
		}
		add_json_name(out, ",", key->name);
		skid_buf_putc(out, ':');
		size_t start = out->size;
		add_key(printer, out, key, row);
		skid_script_quote(out, start);
	}
	if (by_function) {
		skid_buf_puts(out, ",\"symbol\":");
		size_t start = out->size;
		skid_names_label(&table->names, location, out);
		skid_script_quote(out, start);
	}
	if (by_instruction)
		skid_buf_puts(out, location->size ? ",\"symbol_offset\":" : ",\"symbol_offset\":null");
	if (by_instruction && location->size)
		skid_buf_decimal(out, location->offset - location->start, 0, ' ');
}

static void add_json_row(void *context, struct skid_buf *out, size_t index, SKID_UNUSED unsigned worker)
{
	const struct printer *printer = context;
	const struct skid_fate_row *row = &printer->section->rows[index];
	struct skid_fate_totals totals = skid_fate_row_totals(printer->section, index);
	add_json_name(out, index ? ",\n{\"event\":" : "\n{\"event\":", printer->section->event->name);
	add_json_place(printer, out, row);
	add_json_figures(out, printer->section, row->period, &totals);
}

/* It is streamed, since there may be a row for every instruction of a large program. */
static struct skid_error *print_json(struct printer *printer)
{
	const struct skid_fate_table *table = printer->table;
	struct skid_buf *out = &printer->out;
	skid_buf_puts(out, "{\"events\":[");
	SKID_VEC_EACH(section, &table->sections) {
		add_json_name(out, section == table->sections.items ? "\n{\"event\":" : ",\n{\"event\":",
			      section->event->name);
		add_json_name(out, ",\"source\":", skid_fate_source_name(section->source));
		add_json_figures(out, section, section->period, &section->totals);
	}
	skid_buf_puts(out, "\n],\"rows\":[");
	bool has_rows = false;
	SKID_VEC_EACH(section, &table->sections) {
		skid_buf_puts(out, has_rows && section->row_count ? "," : "");
		has_rows |= section->row_count != 0;
		printer->section = section;
		SKID_TRY(print_rows(printer, add_json_row));
	}
	skid_buf_puts(out, "\n]}\n");
	return NULL;
}

struct skid_error *skid_fate_table_print(const struct skid_fate_table *table, const struct skid_fate_style *style,
					 int fd)
{
	SKID_AUTO(printer) struct printer printer = { table, style, .fd = fd };
	if (style->json)
		SKID_TRY(print_json(&printer));
	for (size_t i = 0; !style->json && i < table->sections.count; i++)
		SKID_TRY(print_text(&printer, &table->sections.items[i]));
	return skid_buf_flush(&printer.out, fd, "standard output");
}
