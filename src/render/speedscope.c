/* speedscope's file format: one "sampled" profile for each thread. Every sample spells out its stack. */
#include <inttypes.h>

#include "analyse/sequence.h"
#include "render/view.h"

/* A browser cannot hold the text of many more frames than this. */
static const uint64_t max_frames_in_order = 50000000;

struct writer {
	struct skid_view_output *out;
	const struct skid_stacks *stacks;
	struct skid_sequence sequence;
	uint32_t *frame_of; /* By label: its index plus one. */
	SKID_VEC(uint32_t) path;
	struct skid_buf weights;
};

static void writer_cleanup(struct writer *writer)
{
	skid_sequence_cleanup(&writer->sequence);
	free(writer->frame_of);
	SKID_VEC_FREE(&writer->path);
	skid_buf_cleanup(&writer->weights);
}

static void put_frames(struct writer *writer)
{
	struct skid_buf *out = &writer->out->text;
	uint32_t count = 0;
	SKID_VEC_EACH(node, &writer->sequence.graph.nodes) {
		if (node->depth < 2 || writer->frame_of[node->label])
			continue;
		const struct skid_label *label = &writer->stacks->labels.items[node->label];
		skid_buf_puts(out, count ? ",\n{\"name\":" : "\n{\"name\":");
		skid_view_json_string(out, label->name);
		skid_buf_puts(out, ",\"file\":");
		skid_view_json_string(out, label->binary);
		skid_buf_putc(out, '}');
		writer->frame_of[node->label] = ++count;
	}
}

static struct skid_error *put_sample(struct writer *writer, uint32_t node, uint64_t period)
{
	struct skid_buf *out = &writer->out->text;
	const struct skid_graph_node *nodes = writer->sequence.graph.nodes.items;
	for (; nodes[node].depth > 1; node = nodes[node].parent) {
		if (!SKID_VEC_PUSH(&writer->path, writer->frame_of[nodes[node].label] - 1))
			return skid_error_nomem();
	}
	skid_buf_puts(out, writer->weights.size ? ",\n[" : "\n[");
	while (writer->path.count) {
		skid_buf_decimal(out, writer->path.items[--writer->path.count], 0, ' ');
		skid_buf_add(out, ",", writer->path.count != 0);
	}
	skid_buf_putc(out, ']');
	skid_buf_add(&writer->weights, ",", writer->weights.size != 0);
	skid_buf_decimal(&writer->weights, period, 0, ' ');
	return skid_view_flush(writer->out, false);
}

static struct skid_error *put_thread(struct writer *writer, const struct skid_thread_sequence *thread, bool in_order)
{
	struct skid_buf *out = &writer->out->text;
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	skid_buf_printf(&name, "%s (%d)", thread->label->name, (int32_t)thread->label->tid);
	skid_buf_puts(out, "\n{\"type\":\"sampled\",\"name\":");
	skid_view_json_string(out, skid_buf_string(&name));
	skid_buf_printf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
			skid_side_counts_time(writer->stacks->sides) ? "nanoseconds" : "none", thread->period);
	writer->weights.size = 0;
	for (size_t i = 0; in_order && i < thread->count;) {
		uint32_t node = thread->moments[i].node;
		uint64_t period = 0;
		for (; i < thread->count && thread->moments[i].node == node; i++)
			period += thread->moments[i].period;
		SKID_TRY(put_sample(writer, node, period));
	}
	for (uint32_t node = thread->root; !in_order && node < thread->end; node++) {
		struct skid_weight self = writer->sequence.graph.nodes.items[node].self;
		SKID_TRY(self.samples ? put_sample(writer, node, self.period) : NULL);
	}
	skid_buf_printf(out, "],\n\"weights\":[%s]}", skid_buf_string(&writer->weights));
	return writer->weights.failed || name.failed ? skid_error_nomem() : NULL;
}

static bool fits_in_order(const struct skid_sequence *sequence)
{
	uint64_t frames = 0;
	SKID_VEC_EACH(thread, &sequence->threads) {
		for (size_t i = 0; i < thread->count; i++) {
			if (!i || thread->moments[i].node != thread->moments[i - 1].node)
				frames += sequence->graph.nodes.items[thread->moments[i].node].depth;
		}
	}
	return frames <= max_frames_in_order;
}

struct skid_error *skid_speedscope_write(struct skid_stacks *stacks, struct skid_view_output *out)
{
	SKID_AUTO(writer) struct writer writer = { out, .stacks = stacks };
	SKID_TRY(skid_sequence_build(&writer.sequence, stacks));
	writer.frame_of = calloc(stacks->labels.count, sizeof(*writer.frame_of));
	if (!writer.frame_of)
		return skid_error_nomem();
	bool in_order = fits_in_order(&writer.sequence);
	if (!in_order)
		skid_notes_add(
			out->notes,
			skid_error_hint(skid_error_new("there are too many samples for speedscope, so equal stacks "
						       "were summed and are not in order of time"),
					"choose fewer with --time, --tid or --comms"));
	SKID_AUTO(skid_buf) struct skid_buf title = { 0 };
	skid_view_title(&title, stacks->sides);
	skid_buf_puts(&out->text, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
				  "\"exporter\":\"skid@" SKID_VERSION "\",\"activeProfileIndex\":0,\"name\":");
	skid_view_json_string(&out->text, skid_buf_string(&title));
	skid_buf_puts(&out->text, ",\"shared\":{\"frames\":[");
	put_frames(&writer);
	skid_buf_puts(&out->text, "]},\n\"profiles\":[");
	SKID_VEC_EACH(thread, &writer.sequence.threads) {
		skid_buf_puts(&out->text, thread > writer.sequence.threads.items ? "," : "");
		SKID_TRY(put_thread(&writer, thread, in_order));
	}
	skid_buf_puts(&out->text, "]}\n");
	return skid_view_flush(out, true);
}
