/*
 * The Firefox Profiler's processed format, version 49; the profiler upgrades it as it loads. Each thread has its own
 * tables, which are objects of columns. Frames and functions are the same here, and names come resolved.
 */
#include <inttypes.h>

#include "analyse/sequence.h"
#include "render/palette.h"
#include "render/view.h"

enum {
	NS_A_MS = 1000000
};

/* A category's index is its kind. The profiler takes the first grey one as the default. */
static const char *const category_colours[SKID_LABEL_KINDS] = {
	[SKID_LABEL_USER] = "yellow",	 [SKID_LABEL_KERNEL] = "orange", [SKID_LABEL_JIT] = "green",
	[SKID_LABEL_THREAD] = "brown",	 [SKID_LABEL_GAP] = "grey",	 [SKID_LABEL_BLOCKED] = "blue",
	[SKID_LABEL_WAITING] = "purple",
};

struct frame {
	uint32_t label;
	uint32_t resource; /* SKID_NO_ID for none. */
};

struct writer {
	struct skid_view_output *out;
	const struct skid_stacks *stacks;
	struct skid_sequence sequence;
	struct skid_map tids; /* How often each was written. */

	/* Of the thread at hand. Its strings are its frames' names, then its binaries' names. */
	const struct skid_thread_sequence *thread;
	uint32_t *frame_of; /* By label: its index plus one. */
	SKID_VEC(struct frame) frames;
	struct skid_intern binaries;
};

static void writer_cleanup(struct writer *writer)
{
	skid_sequence_cleanup(&writer->sequence);
	skid_map_cleanup(&writer->tids);
	free(writer->frame_of);
	SKID_VEC_FREE(&writer->frames);
	skid_intern_cleanup(&writer->binaries);
}

static void put_milliseconds(struct skid_buf *out, uint64_t ns)
{
	skid_buf_decimal(out, ns / NS_A_MS, 0, ' ');
	skid_buf_putc(out, '.');
	skid_buf_decimal(out, ns % NS_A_MS, 6, '0');
	while (!out->failed && out->data[out->size - 1] == '0' && out->data[out->size - 2] != '.')
		out->size--;
}

static void put_index(struct skid_buf *out, uint32_t index, const char *none)
{
	if (index == SKID_NO_ID)
		skid_buf_puts(out, none);
	else
		skid_buf_decimal(out, index, 0, ' ');
}

/* A column has one of these for each row, or else a constant. */
typedef void cell_writer(struct skid_buf *out, const struct writer *writer, size_t row);

static const struct skid_graph_node *stack_at(const struct writer *writer, size_t row)
{
	return &writer->sequence.graph.nodes.items[writer->thread->root + 1 + row];
}

static void sample_stack(struct skid_buf *out, const struct writer *writer, size_t row)
{
	put_index(out, writer->thread->moments[row].node - writer->thread->root - 1, "null");
}

static void sample_time(struct skid_buf *out, const struct writer *writer, size_t row)
{
	put_milliseconds(out, writer->thread->moments[row].time - writer->sequence.span.start);
}

static void sample_weight(struct skid_buf *out, const struct writer *writer, size_t row)
{
	if (skid_side_counts_time(writer->stacks->sides))
		put_milliseconds(out, writer->thread->moments[row].period);
	else
		skid_buf_decimal(out, writer->thread->moments[row].period, 0, ' ');
}

static void stack_prefix(struct skid_buf *out, const struct writer *writer, size_t row)
{
	put_index(out, stack_at(writer, row)->parent - writer->thread->root - 1, "null");
}

static void stack_frame(struct skid_buf *out, const struct writer *writer, size_t row)
{
	put_index(out, writer->frame_of[stack_at(writer, row)->label] - 1, "null");
}

static void stack_category(struct skid_buf *out, const struct writer *writer, size_t row)
{
	put_index(out, writer->stacks->labels.items[stack_at(writer, row)->label].kind, "null");
}

static void frame_category(struct skid_buf *out, const struct writer *writer, size_t row)
{
	put_index(out, writer->stacks->labels.items[writer->frames.items[row].label].kind, "null");
}

static void function_resource(struct skid_buf *out, const struct writer *writer, size_t row)
{
	put_index(out, writer->frames.items[row].resource, "-1");
}

static void resource_name(struct skid_buf *out, const struct writer *writer, size_t row)
{
	skid_buf_decimal(out, writer->frames.count + row, 0, ' ');
}

static void own_index(struct skid_buf *out, SKID_UNUSED const struct writer *writer, size_t row)
{
	skid_buf_decimal(out, row, 0, ' ');
}

struct column {
	const char *name, *constant;
	cell_writer *write;
};

static const struct column sample_columns[] = {
	{ "stack", NULL, sample_stack },
	{ "time", NULL, sample_time },
	{ "weight", NULL, sample_weight },
	{ 0 },
};
static const struct column stack_columns[] = {
	{ "prefix", NULL, stack_prefix },
	{ "frame", NULL, stack_frame },
	{ "category", NULL, stack_category },
	{ "subcategory", "0", NULL },
	{ 0 },
};
static const struct column frame_columns[] = {
	{ "func", NULL, own_index },
	{ "category", NULL, frame_category },
	{ "subcategory", "0", NULL },
	{ "address", "-1", NULL },
	{ "inlineDepth", "0", NULL },
	{ "nativeSymbol", "null", NULL },
	{ "innerWindowID", "null", NULL },
	{ "implementation", "null", NULL },
	{ "line", "null", NULL },
	{ "column", "null", NULL },
	{ 0 },
};
static const struct column function_columns[] = {
	{ "name", NULL, own_index },	  { "resource", NULL, function_resource },
	{ "isJS", "false", NULL },	  { "relevantForJS", "false", NULL },
	{ "fileName", "null", NULL },	  { "lineNumber", "null", NULL },
	{ "columnNumber", "null", NULL }, { 0 },
};
static const struct column resource_columns[] = {
	{ "name", NULL, resource_name },
	{ "lib", "null", NULL },
	{ "host", "null", NULL },
	{ "type", "0", NULL },
	{ 0 },
};

/* Leaves the object open. */
static struct skid_error *put_table(struct writer *writer, const char *opening, const struct column *columns,
				    size_t rows)
{
	struct skid_buf *out = &writer->out->text;
	skid_buf_printf(out, "%s:{\"length\":%zu", opening, rows);
	for (const struct column *column = columns; column->name; column++) {
		skid_buf_printf(out, ",\n\"%s\":[", column->name);
		for (size_t row = 0; row < rows; row++) {
			skid_buf_add(out, ",", row != 0);
			if (column->write)
				column->write(out, writer, row);
			else
				skid_buf_puts(out, column->constant);
			SKID_TRY(skid_view_flush(writer->out, false));
		}
		skid_buf_putc(out, ']');
	}
	return NULL;
}

static bool list_frames(struct writer *writer)
{
	SKID_VEC_EACH(frame, &writer->frames)
		writer->frame_of[frame->label] = 0;
	writer->frames.count = 0;
	skid_intern_cleanup(&writer->binaries);
	writer->binaries = (struct skid_intern){ 0 };
	for (uint32_t id = writer->thread->root + 1; id < writer->thread->end; id++) {
		struct frame frame = { writer->sequence.graph.nodes.items[id].label, SKID_NO_ID };
		if (writer->frame_of[frame.label])
			continue;
		const char *binary = writer->stacks->labels.items[frame.label].binary;
		if (*binary &&
		    (frame.resource = skid_intern_add(&writer->binaries, binary, strlen(binary))) == SKID_NO_ID)
			return false;
		if (!SKID_VEC_PUSH(&writer->frames, frame))
			return false;
		writer->frame_of[frame.label] = (uint32_t)writer->frames.count;
	}
	return true;
}

static void put_strings(struct writer *writer)
{
	struct skid_buf *out = &writer->out->text;
	skid_buf_puts(out, "},\n\"stringArray\":[");
	SKID_VEC_EACH(frame, &writer->frames) {
		skid_buf_add(out, ",", frame != writer->frames.items);
		skid_view_json_string(out, writer->stacks->labels.items[frame->label].name);
	}
	SKID_VEC_EACH(binary, &writer->binaries.by_id) {
		skid_buf_putc(out, ',');
		skid_view_json_string(out, binary->text);
	}
	skid_buf_puts(out, "]}");
}

static struct skid_error *put_thread(struct writer *writer)
{
	struct skid_buf *out = &writer->out->text;
	const struct skid_thread_sequence *thread = writer->thread;
	const struct skid_label *label = thread->label;
	struct skid_map_entry *earlier = skid_map_insert(&writer->tids, label->tid, 0);
	if (!earlier || !list_frames(writer))
		return skid_error_nomem();
	skid_buf_puts(out, "\n{\"name\":");
	skid_view_json_string(out, label->name);
	if (label->pid == label->tid) {
		skid_buf_puts(out, ",\"processName\":");
		skid_view_json_string(out, label->name);
	}
	/* A thread that changed its name is several here, and ids must differ. */
	skid_buf_printf(out, ",\"pid\":\"%d\",\"tid\":\"%d%s%.0" PRIu64 "\",\"isMainThread\":%s,", (int32_t)label->pid,
			(int32_t)label->tid, earlier->number ? "." : "", earlier->number,
			label->pid == label->tid && !earlier->number ? "true" : "false");
	earlier->number++;
	skid_buf_puts(
		out,
		"\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
		"\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],\n"
		"\"markers\":{\"length\":0,\"category\":[],\"data\":[],\"endTime\":[],\"name\":[],\"phase\":[],"
		"\"startTime\":[]},\n"
		"\"nativeSymbols\":{\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],\"name\":[]},\n");
	SKID_TRY(put_table(writer, "\"samples\"", sample_columns, thread->count));
	skid_buf_printf(out, ",\"weightType\":\"%s\"",
			skid_side_counts_time(writer->stacks->sides) ? "tracing-ms" : "samples");
	SKID_TRY(put_table(writer, "},\n\"stackTable\"", stack_columns, thread->end - thread->root - 1));
	SKID_TRY(put_table(writer, "},\n\"frameTable\"", frame_columns, writer->frames.count));
	SKID_TRY(put_table(writer, "},\n\"funcTable\"", function_columns, writer->frames.count));
	SKID_TRY(put_table(writer, "},\n\"resourceTable\"", resource_columns, writer->binaries.by_id.count));
	put_strings(writer);
	return NULL;
}

static void put_meta(struct writer *writer)
{
	struct skid_buf *out = &writer->out->text;
	const struct skid_side *side = writer->stacks->sides;
	SKID_AUTO(skid_buf) struct skid_buf title = { 0 };
	skid_view_title(&title, side);
	skid_buf_puts(out,
		      "{\"meta\":{\"preprocessedProfileVersion\":49,\"version\":24,\"processType\":0,\"stackwalk\":1,"
		      "\"symbolicated\":true,\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
		      "\"doesNotUseFrameImplementation\":true,\"sourceCodeIsNotOnSearchfox\":true,"
		      "\"importedFrom\":\"skid\",\"markerSchema\":[],\"product\":");
	skid_view_json_string(out, skid_buf_string(&title));
	skid_buf_puts(out, ",\"startTime\":");
	put_milliseconds(out, skid_view_time_of_day(skid_side_input(side)->header, writer->sequence.span.start));
	skid_buf_puts(out, ",\"interval\":");
	put_milliseconds(out, (skid_side_counts_time(side) ? skid_side_nominal_period(side) : 0) ?: NS_A_MS);
	skid_buf_puts(out, ",\n\"categories\":[");
	for (size_t kind = 0; kind < SKID_LABEL_KINDS; kind++)
		skid_buf_printf(out, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
				kind ? "," : "", skid_kind_styles[kind].name, category_colours[kind]);
	skid_buf_puts(out, "]},\n\"libs\":[],\"pages\":[],\"counters\":[],\"threads\":[");
}

struct skid_error *skid_firefox_write(struct skid_stacks *stacks, struct skid_view_output *out)
{
	SKID_AUTO(writer) struct writer writer = { out, .stacks = stacks };
	SKID_TRY(skid_sequence_build(&writer.sequence, stacks));
	writer.frame_of = calloc(stacks->labels.count, sizeof(*writer.frame_of));
	if (!writer.frame_of)
		return skid_error_nomem();
	put_meta(&writer);
	SKID_VEC_EACH(thread, &writer.sequence.threads) {
		skid_buf_puts(&out->text, writer.thread ? "," : "");
		writer.thread = thread;
		SKID_TRY(put_thread(&writer));
	}
	skid_buf_puts(&out->text, "]}\n");
	return skid_view_flush(out, true);
}
