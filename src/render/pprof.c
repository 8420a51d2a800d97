/*
 * pprof's profile.proto, gzipped. It needs only varints and byte strings, and fields may come in any order, so each
 * message is written as it is met.
 */
#include <libdeflate.h>

#include "analyse/timeline.h"
#include "base/file.h"
#include "elf/build_id.h"
#include "profile/trie.h"
#include "render/view.h"

/* Field numbers, by message. */
// clang-format off
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, TIME = 9, DURATION, PERIOD_TYPE, PERIOD, COMMENT };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { ID = 1 };
enum { MAPPING_START = 2, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS,
       MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
// clang-format on

enum {
	LONGEST_VARINT = 10,
	LENGTH_DELIMITED = 2,
	/* One binary is one mapping, whatever the process, so each is given a made-up address of its own. */
	MAPPING_SHIFT = 36,
};

struct mapping {
	struct skid_binary *binary;
	uint64_t lowest, highest, period;
	bool has_lines;
};

struct level {
	uint32_t chain;
	uint32_t outer; /* The depth of the innermost frame of the calling location. */
};

struct writer {
	const struct skid_stacks *stacks;
	struct skid_graph graph;
	struct skid_buf profile, message, part; /* Each holds messages that are finished in the next. */
	struct skid_buf thread_labels, text;
	struct skid_intern strings, functions;
	struct skid_trie locations; /* Chains of labels, from a real function to one that is inlined in it. */
	struct mapping *mappings; /* By binary id. */
	SKID_VEC(struct level) path; /* By depth. */
	SKID_VEC(bool) written; /* By chain. */
};

static void writer_cleanup(struct writer *writer)
{
	struct skid_buf *buffers[] = { &writer->profile, &writer->message, &writer->part, &writer->thread_labels,
				       &writer->text };
	for (size_t i = 0; i < SKID_COUNT(buffers); i++)
		skid_buf_cleanup(buffers[i]);
	skid_graph_cleanup(&writer->graph);
	skid_intern_cleanup(&writer->strings);
	skid_intern_cleanup(&writer->functions);
	skid_trie_cleanup(&writer->locations);
	free(writer->mappings);
	SKID_VEC_FREE(&writer->path);
	SKID_VEC_FREE(&writer->written);
}

SKID_INLINE void put_varint(struct skid_buf *out, uint64_t number)
{
	char *start = skid_buf_reserve(out, LONGEST_VARINT), *next = start;
	if (!start)
		return;
	for (; number >= 0x80; number >>= 7)
		*next++ = (char)(number | 0x80);
	*next++ = (char)number;
	out->size += next - start;
}

static void put_number(struct skid_buf *out, unsigned field, uint64_t number)
{
	if (number) {
		put_varint(out, field << 3);
		put_varint(out, number);
	}
}

/* Moves @content into a field. */
static void put_bytes(struct skid_buf *out, unsigned field, struct skid_buf *content)
{
	put_varint(out, field << 3 | LENGTH_DELIMITED);
	put_varint(out, content->size);
	skid_buf_add(out, content->data, content->size);
	out->failed |= content->failed;
	content->size = 0;
}

/* The index of the pending text. */
static uint32_t take_string(struct writer *writer)
{
	size_t count = writer->strings.by_id.count;
	uint32_t id = skid_intern_add(&writer->strings, skid_buf_string(&writer->text), writer->text.size);
	writer->profile.failed |= id == SKID_NO_ID;
	if (id == count)
		put_bytes(&writer->profile, STRING, &writer->text);
	writer->text.size = 0;
	return id;
}

static uint32_t string_of(struct writer *writer, const char *text)
{
	skid_buf_name(&writer->text, text ?: "");
	return take_string(writer);
}

static void put_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
	put_number(&writer->message, TYPE_NAME, string_of(writer, name));
	put_number(&writer->message, TYPE_UNIT, string_of(writer, unit));
	put_bytes(&writer->profile, field, &writer->message);
}

static void put_label(struct writer *writer, struct skid_buf *out, uint32_t key, unsigned field, uint64_t value)
{
	put_number(&writer->part, LABEL_KEY, key);
	put_number(&writer->part, field, value);
	put_bytes(out, SAMPLE_LABEL, &writer->part);
}

static void start_thread(struct writer *writer, const struct skid_label *thread, const char *const *tags)
{
	struct skid_buf *out = &writer->thread_labels;
	out->size = 0;
	uint32_t name = string_of(writer, thread->name);
	put_label(writer, out, string_of(writer, "comm"), LABEL_TEXT, name);
	put_label(writer, out, string_of(writer, "pid"), LABEL_NUMBER, thread->pid);
	put_label(writer, out, string_of(writer, "tid"), LABEL_NUMBER, thread->tid);
	for (; tags && *tags; tags++) {
		size_t length = strcspn(*tags, "=");
		SKID_AUTO(skid_heap) char *key = strndup(*tags, length);
		out->failed |= !key;
		uint32_t value = string_of(writer, *tags + length + ((*tags)[length] != '\0'));
		put_label(writer, out, string_of(writer, key), LABEL_TEXT, value);
	}
}

static struct mapping *mapping_of(const struct writer *writer, const struct skid_label *label)
{
	return label->location && label->kind < SKID_LABEL_THREAD ? &writer->mappings[label->location->binary->id]
								  : NULL;
}

static bool has_file_offsets(const struct skid_binary *binary)
{
	return binary->identity.kind == SKID_BINARY_FILE || binary->identity.kind == SKID_BINARY_VDSO;
}

static uint64_t address_of(const struct skid_binary *binary, uint64_t offset)
{
	if (has_file_offsets(binary))
		return ((uint64_t)binary->id << MAPPING_SHIFT) + offset;
	return binary->identity.kind == SKID_BINARY_ANONYMOUS ? skid_jit_address(offset) : offset;
}

static uint32_t function_of(struct writer *writer, const struct skid_label *label)
{
	uint32_t names[3];
	names[0] = string_of(writer, label->name);
	names[1] = string_of(writer, label->location->function);
	names[2] = string_of(writer, label->location->file);
	size_t count = writer->functions.by_id.count;
	uint32_t id = skid_intern_add(&writer->functions, names, sizeof(names));
	writer->profile.failed |= id == SKID_NO_ID;
	if (id == count) {
		put_number(&writer->part, ID, id + 1);
		for (unsigned i = 0; i < SKID_COUNT(names); i++)
			put_number(&writer->part, FUNCTION_NAME + i, names[i]);
		put_bytes(&writer->profile, FUNCTION, &writer->part);
	}
	return id + 1;
}

static void put_location(struct writer *writer, uint32_t chain)
{
	const struct skid_trie_node *links = writer->locations.nodes.items;
	const struct skid_label *labels = writer->stacks->labels.items;
	const struct skid_location *place = labels[links[chain].label].location;
	struct mapping *mapping = mapping_of(writer, &labels[links[chain].label]);
	put_number(&writer->message, ID, chain + 1);
	if (mapping) {
		uint64_t address = address_of(place->binary, place->offset);
		mapping->lowest = mapping->binary ? SKID_MIN(mapping->lowest, address) : address;
		mapping->highest = SKID_MAX(mapping->highest, address);
		mapping->has_lines |= place->line != 0;
		mapping->binary = place->binary;
		put_number(&writer->message, LOCATION_MAPPING, place->binary->id);
		put_number(&writer->message, LOCATION_ADDRESS, address);
	}
	for (; chain != SKID_NO_ID; chain = links[chain].parent) {
		uint32_t function = function_of(writer, &labels[links[chain].label]);
		put_number(&writer->part, LINE_FUNCTION, function);
		put_number(&writer->part, LINE_NUMBER, labels[links[chain].label].location->line);
		put_bytes(&writer->message, LOCATION_LINE, &writer->part);
	}
	put_bytes(&writer->profile, LOCATION, &writer->message);
}

static void put_sample(struct writer *writer, const struct skid_graph_node *node)
{
	const struct level *path = writer->path.items;
	for (uint32_t depth = node->depth; depth > 1; depth = path[depth].outer) {
		if (!writer->written.items[path[depth].chain])
			put_location(writer, path[depth].chain);
		writer->written.items[path[depth].chain] = true;
	}
	for (uint32_t depth = node->depth; depth > 1; depth = path[depth].outer)
		put_varint(&writer->part, path[depth].chain + 1);
	put_bytes(&writer->message, SAMPLE_LOCATIONS, &writer->part);
	put_varint(&writer->part, node->self.samples);
	put_varint(&writer->part, node->self.period);
	put_bytes(&writer->message, SAMPLE_VALUES, &writer->part);
	skid_buf_add(&writer->message, writer->thread_labels.data, writer->thread_labels.size);
	const struct skid_label *label = &writer->stacks->labels.items[node->label];
	if (skid_side_is_wall(writer->stacks->sides)) {
		uint32_t state = string_of(writer, label->kind == SKID_LABEL_BLOCKED   ? "blocked"
						   : label->kind == SKID_LABEL_WAITING ? "waiting"
										       : "running");
		put_label(writer, &writer->message, string_of(writer, "state"), LABEL_TEXT, state);
	}
	put_bytes(&writer->profile, SAMPLE, &writer->message);
}

static bool put_samples(struct writer *writer, const char *const *tags)
{
	SKID_VEC_EACH(node, &writer->graph.nodes) {
		struct level level = { .chain = SKID_NO_ID };
		const struct skid_label *label = node->depth ? &writer->stacks->labels.items[node->label] : NULL;
		if (node->depth == 1)
			start_thread(writer, label, tags);
		if (node->depth > 1) {
			const struct level *caller = &writer->path.items[node->depth - 1];
			level.chain = skid_trie_child(&writer->locations, label->inlined ? caller->chain : SKID_NO_ID,
						      node->label);
			level.outer = label->inlined ? caller->outer : node->depth - 1;
			if (level.chain == SKID_NO_ID ||
			    (level.chain == writer->written.count && !SKID_VEC_PUSH(&writer->written, false)))
				return false;
			struct mapping *mapping = mapping_of(writer, label);
			if (mapping)
				mapping->period += node->self.period;
		}
		writer->path.count = node->depth;
		if (!SKID_VEC_PUSH(&writer->path, level))
			return false;
		if (node->self.samples)
			put_sample(writer, node);
	}
	return !writer->thread_labels.failed;
}

static bool is_program(const struct skid_binary *binary)
{
	return binary && binary->identity.kind == SKID_BINARY_FILE && !strstr(binary->name, ".so");
}

/* pprof takes the first for the main binary. */
static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	return SKID_COMPARE(is_program(b->binary), is_program(a->binary)) ?: SKID_COMPARE(b->period, a->period) ?:
	       SKID_COMPARE(a->binary ? a->binary->id : 0, b->binary ? b->binary->id : 0);
}

static void put_mappings(struct writer *writer, size_t count)
{
	qsort(writer->mappings, count, sizeof(*writer->mappings), compare_mappings);
	for (const struct mapping *mapping = writer->mappings; mapping < writer->mappings + count; mapping++) {
		struct skid_binary *binary = mapping->binary;
		if (!binary)
			continue;
		struct skid_build_id build_id = skid_binary_build_id(binary);
		struct skid_buf *out = &writer->message;
		put_number(out, ID, binary->id);
		put_number(out, MAPPING_START, has_file_offsets(binary) ? address_of(binary, 0) : mapping->lowest);
		put_number(out, MAPPING_LIMIT, mapping->highest + 1);
		put_number(out, MAPPING_FILE, string_of(writer, binary->long_name));
		put_number(out, MAPPING_BUILD_ID, string_of(writer, skid_build_id_text(&build_id).hex));
		put_number(out, MAPPING_HAS_FUNCTIONS, true);
		for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINES; field++)
			put_number(out, field, mapping->has_lines);
		put_bytes(&writer->profile, MAPPING, out);
	}
}

static void put_heading(struct writer *writer, const struct skid_notes *notes)
{
	const struct skid_side *side = writer->stacks->sides;
	const struct skid_series *series = skid_side_series(side);
	bool is_time = skid_side_counts_time(side);
	const char *type = skid_side_is_wall(side) ? "wall" : is_time ? "cpu" : series->name;
	string_of(writer, "");
	put_type(writer, SAMPLE_TYPE, "samples", "count");
	put_type(writer, SAMPLE_TYPE, type, is_time ? "nanoseconds" : "count");
	put_type(writer, PERIOD_TYPE, type, is_time ? "nanoseconds" : "count");
	put_number(&writer->profile, PERIOD,
		   skid_side_nominal_period(side) ?: series->kept.period / (series->kept.samples ?: 1));
	struct skid_time_span span = skid_graph_span(&writer->graph, side);
	put_number(&writer->profile, TIME, skid_view_time_of_day(skid_side_input(side)->header, span.start));
	put_number(&writer->profile, DURATION, span.end - span.start);
	for (const struct skid_error *note = notes->first; note; note = note->next)
		put_number(&writer->profile, COMMENT, string_of(writer, note->message));
}

static struct skid_error *write_gzipped(const struct skid_buf *plain, const struct skid_view_output *out)
{
	struct libdeflate_compressor *compressor = plain->failed ? NULL : libdeflate_alloc_compressor(1);
	size_t size = compressor ? libdeflate_gzip_compress_bound(compressor, plain->size) : 0;
	SKID_AUTO(skid_heap) void *packed = size ? malloc(size) : NULL;
	size = packed ? libdeflate_gzip_compress(compressor, plain->data, plain->size, packed, size) : 0;
	libdeflate_free_compressor(compressor);
	return size ? skid_write_all(out->fd, packed, size, out->name) : skid_error_nomem();
}

struct skid_error *skid_pprof_write(struct skid_stacks *stacks, struct skid_view_output *out)
{
	SKID_AUTO(writer) struct writer writer = { .stacks = stacks };
	SKID_TRY(skid_stacks_label(stacks, SKID_ROOTS_THREADS, SKID_GRAIN_PLACE));
	SKID_TRY(skid_graph_build(&writer.graph, stacks, 0, SIZE_MAX));
	size_t mapping_count = (size_t)skid_binaries_count(skid_side_input(stacks->sides)->binaries) + 1;
	writer.mappings = calloc(mapping_count, sizeof(*writer.mappings));
	put_heading(&writer, out->notes);
	if (!writer.mappings || !put_samples(&writer, out->tags))
		return skid_error_nomem();
	put_mappings(&writer, mapping_count);
	return write_gzipped(&writer.profile, out);
}
