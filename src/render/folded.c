#include "render/folded.h"

#include "analyse/flame.h"

enum {
	FLUSH_SIZE = 1 << 16
};

/* Takes the text of one frame, in which a semicolon would start another. */
static uint32_t label_of(struct skid_intern *labels, struct skid_buf *text)
{
	for (size_t i = 0; i < text->size; i++)
		text->data[i] = text->data[i] == ';' ? ':' : text->data[i];
	const char *bytes = skid_buf_string(text);
	uint32_t label = text->failed ? SKID_NO_ID : skid_intern_add(labels, bytes, text->size);
	text->failed |= label == SKID_NO_ID;
	text->size = 0;
	return label;
}

static struct skid_error *build_flame(struct skid_flame *flame, struct skid_intern *labels,
				      struct skid_analysis *analysis, size_t section)
{
	const struct skid_profile *profile = analysis->profile;
	SKID_VEC_EACH(location, &profile->locations)
		skid_names_want(&analysis->names, location);
	SKID_TRY(skid_names_resolve(&analysis->names));
	SKID_AUTO(skid_heap) uint32_t *contexts = calloc(profile->contexts.count + 1, sizeof(*contexts));
	SKID_AUTO(skid_heap) uint32_t *locations = calloc(profile->locations.count + 1, sizeof(*locations));
	if (!contexts || !locations)
		return skid_error_nomem();

	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	for (size_t i = 0; i < profile->contexts.count; i++) {
		const struct skid_context *context = &profile->contexts.items[i];
		skid_buf_name(&text, skid_describer_value(analysis->describer, profile, context->description,
							  skid_key_named("comm"))
					     .text);
		uint32_t label = label_of(labels, &text);
		contexts[i] = analysis->sections.by_event[context->event].section == section ? label : SKID_NO_ID;
	}
	for (size_t i = 0; i < profile->locations.count; i++) {
		skid_names_label(&analysis->names, &profile->locations.items[i], &text);
		locations[i] = label_of(labels, &text);
	}
	struct skid_flame_options options = { contexts, locations, (uint32_t)labels->by_id.count, false };
	return text.failed ? skid_error_nomem() : skid_flame_build(flame, profile, &options);
}

/* 0, the root, stands for none. */
struct links {
	uint32_t child, sibling;
};

/* Keeps siblings in the order of their text. Labels are ranked once, and nodes are then bucketed by label. */
static int compare_labels(const void *left, const void *right, void *labels)
{
	const struct skid_interned *all = labels;
	return strcmp(all[*(const uint32_t *)right].text, all[*(const uint32_t *)left].text);
}

static bool link_in_order(const struct skid_flame *flame, const struct skid_intern *labels, struct links *links)
{
	const struct skid_trie_node *nodes = flame->tree.nodes.items;
	size_t count = labels->by_id.count;
	SKID_AUTO(skid_heap) uint32_t *descending = calloc(count + 1, 2 * sizeof(*descending));
	if (!descending || !nodes)
		return descending;
	uint32_t *buckets = descending + count;
	for (uint32_t i = 0; i < count; i++)
		descending[i] = i;
	qsort_r(descending, count, sizeof(*descending), compare_labels, labels->by_id.items);
	for (uint32_t node = 1; node < flame->self.count; node++) {
		links[node].sibling = buckets[nodes[node].label];
		buckets[nodes[node].label] = node;
	}
	for (size_t i = 0; i < count; i++) {
		for (uint32_t node = buckets[descending[i]], next; node; node = next) {
			next = links[node].sibling;
			links[node].sibling = links[nodes[node].parent].child;
			links[nodes[node].parent].child = node;
		}
	}
	return true;
}

struct skid_error *skid_folded_write(struct skid_analysis *analysis, size_t section, int fd, const char *destination)
{
	SKID_AUTO(skid_intern) struct skid_intern labels = { 0 };
	SKID_AUTO(skid_flame) struct skid_flame flame = { 0 };
	SKID_TRY(build_flame(&flame, &labels, analysis, section));
	SKID_AUTO(skid_heap) struct links *links = calloc(flame.self.count + 1, sizeof(*links));
	if (!links || !link_in_order(&flame, &labels, links))
		return skid_error_nomem();

	const struct skid_trie_node *nodes = flame.tree.nodes.items;
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	for (uint32_t node = links[0].child; node && nodes && labels.by_id.items;) {
		skid_buf_puts(&path, labels.by_id.items[nodes[node].label].text);
		skid_buf_putc(&path, ';');
		if (path.failed)
			return skid_error_nomem();
		if (flame.self.items[node].samples) {
			skid_buf_add(&out, path.data, path.size - 1);
			skid_buf_putc(&out, ' ');
			skid_buf_decimal(&out, flame.self.items[node].period, 0, ' ');
			skid_buf_putc(&out, '\n');
		}
		if (out.size >= FLUSH_SIZE)
			SKID_TRY(skid_buf_flush(&out, fd, destination));
		uint32_t next = links[node].child;
		for (; !next && node; node = nodes[node].parent) {
			path.size -= labels.by_id.items[nodes[node].label].size + 1;
			next = links[node].sibling;
		}
		node = next;
	}
	return skid_buf_flush(&out, fd, destination);
}
