#include "render/view.h"

#include <jansson.h>
#include <math.h>

enum {
	FLUSH_SIZE = 1 << 16,
	LONGEST_TITLE = 200,
};

struct skid_error *skid_view_flush(struct skid_view_output *out, bool all)
{
	return all || out->text.size >= FLUSH_SIZE ? skid_buf_flush(&out->text, out->fd, out->name) : NULL;
}

/* Pages and exports get shared. A secret would be in an option, after one, or in a URL or an assignment. */
static bool may_be_private(const char *word)
{
	return *word == '-' || word[strcspn(word, "=:@ ")];
}

void skid_view_title(struct skid_buf *out, const struct skid_side *side)
{
	const skid_strings *words = &skid_side_input(side)->header->command_line;
	size_t first = 0, start = out->size;
	while (first < words->count && strcmp(words->items[first++], "--") != 0)
		continue;
	SKID_AUTO(skid_buf) struct skid_buf word = { 0 };
	for (size_t i = first; i < words->count; i++) {
		word.size = 0;
		const char *slash = i == first ? strrchr(words->items[i], '/') : NULL;
		skid_buf_name(&word, slash ? slash + 1 : words->items[i]);
		skid_buf_puts(out, i > first ? " " : "");
		if (out->size - start + word.size > LONGEST_TITLE || (i > first && may_be_private(words->items[i]))) {
			skid_buf_puts(out, "...");
			break;
		}
		skid_buf_add(out, word.data, word.size);
	}
	if (out->size > start)
		return;
	const char *heaviest = "";
	uint64_t most = 0;
	SKID_VEC_EACH(context, &side->profile->contexts) {
		uint64_t period = skid_node_total(side->profile, context->root).period;
		if (!skid_side_has(side, context) || period < most)
			continue;
		const char *command = skid_side_thread(side, context).command;
		heaviest = period > most || strcmp(command, heaviest) > 0 ? command : heaviest;
		most = period;
	}
	skid_buf_name(out, heaviest);
}

void skid_view_amount(struct skid_buf *out, double period, bool is_time)
{
	static const char *const units[][5] = { { "", "k", "M", "G", "T" }, { " ns", " us", " ms", " s" } };
	size_t unit = 0;
	for (; fabs(period) >= 999.5 && unit + 1 < SKID_COUNT(*units) && units[is_time][unit + 1]; unit++)
		period /= 1000;
	int decimals = !unit || fabs(period) >= 99.95 ? 0 : fabs(period) >= 9.995 ? 1 : 2;
	skid_buf_printf(out, "%.*f%s", decimals, period, period != 0 ? units[is_time][unit] : "");
}

static int append_json(const char *text, size_t size, void *out)
{
	skid_buf_add(out, text, size);
	return 0;
}

void skid_view_json_string(struct skid_buf *out, const char *text)
{
	json_t *string = json_string(text);
	out->failed |= json_dump_callback(string, append_json, out, JSON_ENCODE_ANY) != 0;
	json_decref(string);
}

uint64_t skid_view_time_of_day(const struct skid_header *header, uint64_t time)
{
	if (header->clock.wall_ns)
		return header->clock.wall_ns + (time - header->clock.clock_ns);
	uint64_t closed = (uint64_t)header->modified * 1000000000;
	return closed && header->last_sample_time >= time ? closed - (header->last_sample_time - time) : closed;
}
