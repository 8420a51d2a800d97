#include "render/contention.h"

#include <inttypes.h>

#include "analyse/names.h"
#include "base/text.h"
#include "render/json.h"

enum {
	MOST_THREADS_LISTED = 3,
	THREADS_WIDTH = 18,
	VARIABLE_WIDTH = 24,
	FLUSH_SIZE = 1 << 16
};

static const struct {
	const char *key, *label;
} touch_names[SKID_TOUCH_COUNT] = {
	[SKID_TOUCH_ANY] = { "records", "Records" },
	[SKID_TOUCH_LOAD] = { "loads", "Loads" },
	[SKID_TOUCH_STORE] = { "stores", "Stores" },
	[SKID_TOUCH_LOCKED] = { "locked", "Locked" },
	[SKID_TOUCH_LOCAL_HITM] = { "local_hitm", "Loads of a line modified by a local core (HITM)" },
	[SKID_TOUCH_REMOTE_HITM] = { "remote_hitm", "Loads of a line modified by a remote core (HITM)" },
	[SKID_TOUCH_PEER] = { "peer", "Loads from a peer's cache" },
	[SKID_TOUCH_FILL_BUFFER] = { "fill_buffer", "Loads from a fill buffer" },
	[SKID_TOUCH_L1] = { "l1", "Loads from L1" },
	[SKID_TOUCH_L2] = { "l2", "Loads from L2" },
	[SKID_TOUCH_LLC] = { "llc", "Loads from the last level" },
	[SKID_TOUCH_REMOTE_CACHE] = { "remote_cache", "Loads from a remote cache" },
	[SKID_TOUCH_LOCAL_DRAM] = { "local_dram", "Loads from local DRAM" },
	[SKID_TOUCH_REMOTE_DRAM] = { "remote_dram", "Loads from remote DRAM" },
	[SKID_TOUCH_STORE_L1_HIT] = { "store_l1_hit", "Stores that hit L1" },
	[SKID_TOUCH_STORE_L1_MISS] = { "store_l1_miss", "Stores that missed L1" },
};

static const struct {
	const char *word, *verdict;
} sharings[] = {
	[SKID_SHARING_UNKNOWN] = { "unknown", "no other thread's store was sampled; record for longer" },
	[SKID_SHARING_FALSE] = { "false",
				 "false sharing: move the offsets that different threads use to separate lines" },
	[SKID_SHARING_TRUE] = { "true",
				"true sharing: padding will not help; write less often, or keep a copy a thread" },
	[SKID_SHARING_BOTH] = { "both", "both false and true sharing: move the written offsets apart first" },
};

struct printer {
	const struct skid_contention *contention;
	struct skid_symbolizer *symbolizer;
	const struct skid_contention_style *style;
	struct skid_buf out;
};

/* Each of these appends one fact about a use, safe for a terminal, or nothing if it is unknown. */
typedef void print_fact(struct skid_buf *out, const struct printer *printer, const struct skid_line_use *use);

static void print_variable(struct skid_buf *out, const struct printer *printer, const struct skid_line_use *use)
{
	if (use->variable.linkage_name) {
		skid_print_name(out, use->variable.linkage_name, printer->style->names);
		skid_buf_printf(out, "+0x%" PRIx64, use->variable.offset);
	}
}

static bool has_one_instruction(const struct printer *printer)
{
	return printer->contention->options.coalesce & SKID_BY_INSTRUCTION;
}

static void print_code(struct skid_buf *out, const struct printer *printer, const struct skid_line_use *use)
{
	const struct skid_actor *actor = &use->actor;
	if (!has_one_instruction(printer))
		return;
	const struct skid_symbol *symbol =
		actor->binary ? skid_symbolizer_function(printer->symbolizer, actor->binary, actor->offset) : NULL;
	if (symbol && symbol->linkage_name) {
		skid_print_name(out, symbol->linkage_name, printer->style->names);
		skid_buf_printf(out, "+0x%" PRIx64, actor->offset - symbol->start);
	} else {
		skid_buf_printf(out, "0x%" PRIx64, actor->offset);
	}
}

static void print_binary(struct skid_buf *out, const struct printer *printer, const struct skid_line_use *use)
{
	if (use->actor.binary && printer->contention->options.coalesce & (SKID_BY_INSTRUCTION | SKID_BY_BINARY))
		skid_buf_name(out, use->actor.binary->name);
}

static void print_source(struct skid_buf *out, const struct printer *printer, const struct skid_line_use *use)
{
	struct skid_source_frame frames[SKID_MAX_INLINE_DEPTH];
	if (!has_one_instruction(printer) || printer->style->no_source || !use->actor.binary ||
	    !skid_symbolizer_source(printer->symbolizer, use->actor.binary, use->actor.offset, frames) || !frames->file)
		return;
	skid_buf_name(out, skid_basename(frames->file));
	skid_buf_printf(out, ":%" PRIu32, frames->line);
}

static void print_task(struct skid_buf *out, const struct printer *printer, const struct skid_line_use *use)
{
	unsigned keys = printer->contention->options.coalesce;
	if (keys & (SKID_BY_PROCESS | SKID_BY_THREAD)) {
		skid_buf_printf(out, "%" PRIu32 ":", keys & SKID_BY_THREAD ? use->actor.tid : use->actor.pid);
		skid_buf_name(out, use->actor.comm);
	}
}

static const struct {
	const char *key;
	print_fact *print;
} facts[] = {
	{ "variable", print_variable }, { "code", print_code }, { "dso", print_binary },
	{ "srcline", print_source },	{ "task", print_task },
};

static void pad(struct skid_buf *out, size_t start, size_t width)
{
	skid_buf_fill(out, ' ', 2 + width - SKID_MIN(width, out->size - start));
}

static void print_threads(struct printer *printer, struct skid_id_set set)
{
	struct skid_buf *out = &printer->out;
	size_t start = out->size;
	for (size_t i = 0; i < set.count && set.count <= MOST_THREADS_LISTED; i++) {
		skid_buf_puts(out, i ? "," : "");
		skid_buf_decimal(out, printer->contention->ids.items[set.first + i], 0, ' ');
	}
	if (set.count > MOST_THREADS_LISTED)
		skid_buf_printf(out, "%zu threads", set.count);
	skid_buf_puts(out, set.count ? "" : "-");
	pad(out, start, THREADS_WIDTH);
}

#define FIGURE_HEADINGS "   Share  Contended   Remote    Loads   Stores   Cycles"

static void print_figures(struct skid_buf *out, const struct skid_touches *touches, uint64_t whole)
{
	skid_buf_printf(out, "%7.2f%% %10" PRIu64 " %8" PRIu64 " %8" PRIu64 " %8" PRIu64,
			skid_percent(touches->contended, whole), touches->contended,
			touches->counts[SKID_TOUCH_REMOTE_HITM], touches->counts[SKID_TOUCH_LOAD],
			touches->counts[SKID_TOUCH_STORE]);
	if (touches->contended_cycles)
		skid_buf_printf(out, " %8" PRIu64, touches->contended_cycles / touches->contended);
	else
		skid_buf_printf(out, " %8s", "-");
}

static void print_use(struct printer *printer, const struct skid_shared_line *line, const struct skid_line_use *use)
{
	struct skid_buf *out = &printer->out;
	skid_buf_printf(out, "  0x%02" PRIx32, use->offset);
	print_figures(out, &use->touches, line->touches.contended);
	skid_buf_printf(out, " %5zu  ", use->cpus.count);
	print_threads(printer, use->readers);
	print_threads(printer, use->writers);
	for (size_t i = 0; i < SKID_COUNT(facts); i++) {
		size_t start = out->size;
		facts[i].print(out, printer, use);
		if (!i || out->size > start)
			pad(out, start, i ? 0 : VARIABLE_WIDTH);
	}
	while (out->size && out->data[out->size - 1] == ' ')
		out->size--;
	skid_buf_putc(out, '\n');
}

/* Its address, its variables, and what holds it. */
static void print_line_name(struct printer *printer, const struct skid_shared_line *line)
{
	struct skid_buf *out = &printer->out;
	skid_buf_printf(out, "%#" PRIx64, line->address);
	const char *previous = NULL;
	for (size_t i = 0; i < line->use_count; i++) {
		const char *name = printer->contention->uses.items[line->first_use + i].variable.linkage_name;
		if (name && name != previous) {
			skid_buf_puts(out, previous ? ", " : " ");
			skid_print_name(out, previous = name, printer->style->names);
		}
	}
	if (line->object) {
		skid_buf_puts(out, " in ");
		skid_buf_name(out, line->object->name);
	}
}

static void print_summary(struct printer *printer)
{
	const struct skid_contention *contention = printer->contention;
	struct skid_buf *out = &printer->out;
	for (size_t i = 0; i < SKID_TOUCH_COUNT; i++) {
		if (i <= SKID_TOUCH_REMOTE_HITM || contention->whole.counts[i])
			skid_buf_printf(out, "%10" PRIu64 "  %s\n", contention->whole.counts[i], touch_names[i].label);
	}
	skid_buf_printf(out, "%10zu  Contended cache lines\n", contention->contended_lines);
	if (printer->style->only_totals)
		return;
	skid_buf_puts(out, contention->lines.count ? "\n  Line" FIGURE_HEADINGS "  Sharing  Address\n" : "");
	SKID_VEC_EACH(line, &contention->lines) {
		skid_buf_decimal(out, line - contention->lines.items, strlen("  Line"), ' ');
		print_figures(out, &line->touches, contention->whole.contended);
		skid_buf_printf(out, "  %-7s  ", sharings[line->sharing].word);
		print_line_name(printer, line);
		skid_buf_putc(out, '\n');
	}
	if (contention->lines.count < contention->contended_lines)
		skid_buf_printf(out, "  and %zu lines with under 0.1%% each; --show-all lists them\n",
				contention->contended_lines - contention->lines.count);
}

static struct skid_error *print_text(struct printer *printer, int fd)
{
	const struct skid_contention *contention = printer->contention;
	struct skid_buf *out = &printer->out;
	print_summary(printer);
	for (size_t index = 0; index < contention->lines.count && !printer->style->only_totals; index++) {
		const struct skid_shared_line *line = &contention->lines.items[index];
		skid_buf_printf(out, "\nLine %zu: ", index);
		print_line_name(printer, line);
		skid_buf_printf(out, "\n%s\nOffset" FIGURE_HEADINGS "  CPUs  %-*s  %-*s  %-*s  Code\n",
				sharings[line->sharing].verdict, THREADS_WIDTH, "Readers", THREADS_WIDTH, "Writers",
				VARIABLE_WIDTH, "Variable");
		for (size_t i = 0; i < line->use_count; i++)
			print_use(printer, line, &contention->uses.items[line->first_use + i]);
		if (out->size >= FLUSH_SIZE)
			SKID_TRY(skid_buf_flush(out, fd, "standard output"));
	}
	return skid_buf_flush(out, fd, "standard output");
}

static json_t *touches_json(const struct skid_touches *touches)
{
	json_t *object = json_pack("{sI sI}", "contended", (json_int_t)touches->contended, "contended_cycles",
				   (json_int_t)touches->contended_cycles);
	int failed = 0;
	for (size_t i = 0; i < SKID_TOUCH_COUNT; i++)
		failed |= json_object_set_new(object, touch_names[i].key, json_integer((json_int_t)touches->counts[i]));
	return skid_json_unless(failed, object);
}

static json_t *ids_json(const struct printer *printer, struct skid_id_set set)
{
	json_t *array = json_array();
	int failed = 0;
	for (size_t i = 0; i < set.count; i++)
		failed |= json_array_append_new(array, json_integer(printer->contention->ids.items[set.first + i]));
	return skid_json_unless(failed, array);
}

static json_t *use_json(const struct printer *printer, const struct skid_line_use *use)
{
	json_t *object =
		json_pack("{si so so so}", "offset", (int)use->offset, "readers", ids_json(printer, use->readers),
			  "writers", ids_json(printer, use->writers), "cpus", ids_json(printer, use->cpus));
	int failed = json_object_update_new(object, touches_json(&use->touches));
	for (size_t i = 0; i < SKID_COUNT(facts); i++) {
		SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
		facts[i].print(&text, printer, use);
		failed |= json_object_set_new(object, facts[i].key,
					      text.size ? json_string(skid_buf_string(&text)) : json_null()) |
			  text.failed;
	}
	return skid_json_unless(failed, object);
}

static json_t *line_json(const struct printer *printer, const struct skid_shared_line *line)
{
	json_t *object = json_pack("{so sI so ss}", "address", json_sprintf("%#" PRIx64, line->address), "pid",
				   (json_int_t)line->pid, "object",
				   line->object ? skid_json_name(line->object->name) : json_null(), "sharing",
				   sharings[line->sharing].word);
	json_t *uses = json_array();
	int failed = json_object_update_new(object, touches_json(&line->touches));
	for (size_t i = 0; i < line->use_count; i++)
		failed |= json_array_append_new(
			uses, use_json(printer, &printer->contention->uses.items[line->first_use + i]));
	return skid_json_unless(failed | json_object_set_new(object, "offsets", uses), object);
}

struct skid_error *skid_contention_print(const struct skid_contention *contention, struct skid_symbolizer *symbolizer,
					 const struct skid_contention_style *style, int fd)
{
	struct printer printer = { contention, symbolizer, .style = style };
	if (!style->json) {
		struct skid_error *err = print_text(&printer, fd);
		skid_buf_cleanup(&printer.out);
		return err;
	}
	json_t *lines = json_array();
	int failed = 0;
	for (size_t i = 0; i < contention->lines.count && !style->only_totals; i++)
		failed |= json_array_append_new(lines, line_json(&printer, &contention->lines.items[i]));
	return skid_json_write(json_pack("{so sI so}", "totals", touches_json(&contention->whole), "contended_lines",
					 (json_int_t)contention->contended_lines, "lines",
					 skid_json_unless(failed, lines)),
			       fd);
}
