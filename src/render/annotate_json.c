/* annotate_json.c: addresses are strings, since doubles cannot hold them. Lists of figures follow the events. */
#include "render/annotate.h"
#include "render/script_worker.h"

struct document {
	struct skid_buf *out;
	const struct skid_annotation *annotation;
	const struct skid_annotate_style *style;
};

/* Appends @before, then @text as a string or null. */
static void add_text(struct skid_buf *out, const char *before, const char *text)
{
	skid_buf_puts(out, before);
	size_t start = out->size;
	skid_buf_name(out, text ?: "null");
	if (text)
		skid_script_quote(out, start);
}

static void add_number(struct skid_buf *out, const char *before, uint64_t value)
{
	skid_buf_puts(out, before);
	skid_buf_decimal(out, value, 0, ' ');
}

static void add_address(struct skid_buf *out, const char *before, uint64_t address)
{
	skid_buf_puts(out, before);
	skid_buf_puts(out, "\"0x");
	skid_buf_hex(out, address, 0, ' ');
	skid_buf_putc(out, '"');
}

/* Leaves the object open. */
static void start_tally(struct skid_buf *out, const struct skid_event_share *tally, double percent)
{
	add_number(out, "{\"samples\":", tally->weight.samples);
	add_number(out, ",\"period\":", tally->weight.period);
	skid_buf_puts(out, ",\"percent\":");
	if (tally->weight.samples)
		skid_buf_printf(out, "%.6g", percent);
	else
		skid_buf_putc(out, '0');
	if (tally->fate)
		skid_fate_print_json(out, tally->fate);
}

static void add_tallies(const struct document *document, const struct skid_event_share *tallies)
{
	for (size_t i = 0; i < document->annotation->events.count; i++) {
		skid_buf_puts(document->out, i ? "}," : ",\"events\":[");
		start_tally(document->out, &tallies[i],
			    skid_annotate_share(document->style, &document->annotation->events.items[i], &tallies[i]));
	}
	skid_buf_puts(document->out, "}]");
}

/* Leaves the object open. */
static void start_place(struct skid_buf *out, const struct skid_annotation_place *place)
{
	add_text(out, "{\"function\":", place->function);
	add_text(out, ",\"file\":", place->file);
	add_number(out, ",\"line\":", place->line);
}

/* Source keeps its tabs, which a name would not. */
static void add_source_text(struct skid_buf *out, const char *text)
{
	SKID_AUTO(skid_heap) char *copy = text ? strdup(text) : NULL;
	skid_buf_puts(out, copy ? ",\"text\":" : ",\"text\":null");
	size_t start = out->size;
	for (char *rest = copy, *part; (part = strsep(&rest, "\t"));) {
		skid_buf_name(out, part);
		skid_buf_fill(out, '\t', rest != NULL);
	}
	if (copy)
		skid_script_quote(out, start);
}

static void add_branches(struct skid_buf *out, const struct skid_branch_site *site)
{
	add_number(out, ",\"branches\":{\"runs\":", site->taken + site->fell_through);
	add_number(out, ",\"taken\":", site->taken);
	add_number(out, ",\"judged\":", site->judged);
	if (site->judged)
		add_number(out, ",\"mispredicted\":", site->mispredicted);
	else
		skid_buf_puts(out, ",\"mispredicted\":null");
	if (site->timed)
		skid_buf_printf(out, ",\"mean_cycles\":%.6g}", (double)site->cycles / (double)site->timed);
	else
		skid_buf_puts(out, ",\"mean_cycles\":null}");
}

static void add_row(const struct document *document, const struct skid_annotation_row *row)
{
	static const char *const flows[SKID_FLOW_COUNT] = { NULL, "call", "return", "jump", "conditional" };
	struct skid_buf *out = document->out;
	const struct skid_code_line *code = row->code;
	add_address(out, "\n{\"address\":", code->address);
	skid_buf_puts(out, ",\"bytes\":\"");
	for (size_t i = 0; i < code->bytes.size; i++)
		skid_buf_hex(out, code->bytes.data[i], 2, '0');
	add_text(out, "\",\"mnemonic\":", code->mnemonic);
	add_text(out, ",\"operands\":", code->operands);
	if (code->flow)
		add_text(out, ",\"flow\":", flows[code->flow]);
	if (code->has_target)
		add_address(out, ",\"target\":", code->target);
	if (row->target_name)
		add_text(out, ",\"target_name\":", row->target_name);
	skid_buf_puts(out, ",\"source\":[");
	for (size_t i = 0; i < row->depth; i++) {
		start_place(out, row->places[i]);
		skid_buf_puts(out, i + 1 < row->depth ? "}," : "}");
	}
	skid_buf_putc(out, ']');
	add_tallies(document, row->tallies);
	if (document->annotation->has_branches)
		add_branches(out, &row->site);
	skid_buf_putc(out, '}');
}

void skid_annotate_json(struct skid_buf *out, const struct skid_annotation *annotation,
			const struct skid_annotate_style *style)
{
	const struct document document = { out, annotation, style };
	add_text(out, "{\"name\":", annotation->name);
	add_text(out, ",\"full_name\":", annotation->full_name);
	add_text(out, ",\"binary\":", annotation->function->binary->long_name);
	SKID_VEC_EACH(event, &annotation->events) {
		skid_buf_puts(out, event == annotation->events.items ? ",\"events\":[" : "},");
		start_tally(out, &event->here, skid_percent(event->here.weight.period, event->whole->weight.period));
		add_text(out, ",\"event\":", event->recorded->name);
		add_number(out, ",\"precise_samples\":", event->here.exact);
	}
	skid_buf_puts(out, "}],\"lines\":[");
	SKID_VEC_EACH(place, &annotation->hot_places) {
		skid_buf_puts(out, place == annotation->hot_places.items ? "\n" : ",\n");
		start_place(out, *place);
		skid_buf_puts(out, (*place)->inlined ? ",\"inlined\":true" : ",\"inlined\":false");
		add_source_text(out, (*place)->text);
		add_tallies(&document, (*place)->tallies);
		skid_buf_putc(out, '}');
	}
	skid_buf_puts(out, "],\"instructions\":[");
	for (size_t i = 0; i < annotation->row_count; i++) {
		skid_buf_fill(out, ',', i > 0);
		add_row(&document, &annotation->rows[i]);
	}
	skid_buf_puts(out, "]}");
}
