#include "render/fates.h"

#include <math.h>

#include "render/script_worker.h"

enum {
	FLUSH_BYTES = 64 << 10,
	WIDEST_KEY = 48, /* A longer one shifts its own line only. */
	ADDRESS_WIDTH = 16,
};

struct printer {
	const struct skid_fate_table *table;
	const struct skid_fate_style *style;
	int fd;
	struct skid_buf out;
};

static void printer_cleanup(struct printer *printer)
{
	skid_buf_cleanup(&printer->out);
}

static struct skid_error *flush(struct printer *printer, size_t least)
{
	return printer->out.size < least ? NULL : skid_buf_flush(&printer->out, printer->fd, "standard output");
}

/* Gives its length. */
static size_t add_key(struct printer *printer, const struct skid_key *key, const struct skid_fate_row *row)
{
	size_t start = printer->out.size;
	key->print(&printer->out,
		   &(struct skid_key_output){ key->of_place(row->location), row->location, &printer->table->names,
					      .full_paths = printer->style->full_paths || printer->style->json });
	return printer->out.size - start;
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
static double error_percent(const struct skid_fate_row *row)
{
	return 100 / sqrt(row->totals.samples);
}

static void add_figures(struct skid_buf *out, const struct skid_fate_section *section, const struct skid_fate_row *row,
			struct skid_fate_columns columns)
{
	add_percent(out, skid_percent(row->period, section->whole.period), 4);
	skid_buf_putc(out, '%');
	skid_buf_decimal(out, row->totals.samples, 11, ' ');
	add_percent(out, error_percent(row), 4);
	skid_buf_putc(out, '%');
	skid_fate_print_cells(out, columns, &row->totals);
}

static void add_traps(struct skid_buf *out, const struct skid_fate_row *row)
{
	if (row->totals.facts[SKID_FACT_TRAPPED]) {
		skid_buf_puts(out, "  traps: ");
		skid_fate_print_traps(out, &row->totals);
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
	skid_buf_printf(out, "# %u sample%s of '", section->whole.totals.samples,
			section->whole.totals.samples == 1 ? "" : "s");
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
	add_figures(out, section, &section->whole, columns);
	if (!out->failed)
		out->data[start] = '#';
	skid_buf_printf(out, "  %*s", ADDRESS_WIDTH, "(all)");
	add_traps(out, &section->whole);
}

static struct skid_error *print_text(struct printer *printer, const struct skid_fate_section *section)
{
	const struct skid_fate_table *table = printer->table;
	struct skid_buf *out = &printer->out;
	struct skid_fate_columns columns = skid_fate_columns_of(&section->whole.totals);
	size_t widths[SKID_MAX_FATE_KEYS] = { 0 };
	for (size_t key = 0; key + 1 < table->key_count; key++) {
		widths[key] = strlen(table->keys[key]->heading);
		for (size_t i = 0; i < section->row_count && widths[key] < WIDEST_KEY; i++) {
			size_t length = add_key(printer, table->keys[key], section->rows[i]);
			out->size -= length;
			widths[key] = SKID_MAX(widths[key], SKID_MIN(length, (size_t)WIDEST_KEY));
		}
	}
	if (section != table->sections.items)
		skid_buf_putc(out, '\n');
	if (!printer->style->quiet)
		add_headings(printer, section, columns, widths);
	for (size_t i = 0; i < section->row_count; i++) {
		const struct skid_fate_row *row = section->rows[i];
		add_figures(out, section, row, columns);
		skid_buf_puts(out, "  ");
		skid_buf_hex(out, row->address, ADDRESS_WIDTH, ' ');
		for (size_t key = 0; key < table->key_count; key++) {
			skid_buf_puts(out, "  ");
			size_t length = add_key(printer, table->keys[key], row);
			skid_buf_fill(out, ' ', widths[key] - SKID_MIN(length, widths[key]));
		}
		add_traps(out, row);
		SKID_TRY(flush(printer, FLUSH_BYTES));
	}
	return NULL;
}

static void add_json_name(struct skid_buf *out, const char *before, const char *name)
{
	skid_buf_puts(out, before);
	size_t start = out->size;
	skid_buf_name(out, name);
	skid_script_quote(out, start);
}

static void add_json_figures(struct skid_buf *out, const struct skid_fate_section *section,
			     const struct skid_fate_row *row)
{
	skid_buf_puts(out, ",\"samples\":");
	skid_buf_decimal(out, row->totals.samples, 0, ' ');
	skid_buf_puts(out, ",\"period\":");
	skid_buf_decimal(out, row->period, 0, ' ');
	skid_buf_puts(out, ",\"percent\":");
	add_percent(out, skid_percent(row->period, section->whole.period), 0);
	skid_buf_puts(out, ",\"error_percent\":");
	add_percent(out, error_percent(row), 0);
	skid_fate_print_json(out, &row->totals);
	skid_buf_putc(out, '}');
}

static void add_json_place(struct printer *printer, const struct skid_fate_row *row)
{
	const struct skid_fate_table *table = printer->table;
	const struct skid_location *location = row->location;
	struct skid_buf *out = &printer->out;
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
		add_key(printer, key, row);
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
		add_json_figures(out, section, &section->whole);
	}
	skid_buf_puts(out, "\n],\"rows\":[");
	const char *before = "\n{\"event\":";
	SKID_VEC_EACH(section, &table->sections) {
		for (size_t i = 0; i < section->row_count; i++, before = ",\n{\"event\":") {
			add_json_name(out, before, section->event->name);
			add_json_place(printer, section->rows[i]);
			add_json_figures(out, section, section->rows[i]);
			SKID_TRY(flush(printer, FLUSH_BYTES));
		}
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
	return flush(&printer, 0);
}
