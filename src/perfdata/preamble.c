#include "perfdata/preamble.h"

#include "perfdata/features.h"

enum {
	LARGEST_BODY = 65520,
	EVENT_UPDATE_NAME = 2
};

/* Replaces the content of @out. False if there is nothing for this feature. */
static bool encode_feature(const struct skid_header *header, int zstd_level, unsigned feature, struct skid_buf *out)
{
	enum {
		VERSION = 0,
		ZSTD = 1,
		UNKNOWN_RATIO = 1
	};
	out->size = 0;
	if (feature != SKID_FEATURE_COMPRESSED)
		return skid_feature_write(header, feature, out);
	skid_buf_add(out, (uint32_t[]){ VERSION, ZSTD, zstd_level, UNKNOWN_RATIO, 2 * SKID_COMPRESSION_CHUNK }, 20);
	return zstd_level;
}

static void add_padded(struct skid_buf *out, const struct skid_buf *bytes)
{
	skid_buf_add(out, bytes->data, bytes->size);
	skid_buf_fill(out, 0, -bytes->size % 8);
	out->failed |= bytes->failed;
}

void skid_file_preamble(const struct skid_header *header, int zstd_level, struct skid_file_header *file,
			struct skid_buf *out)
{
	skid_buf_fill(out, 0, sizeof(*file) + sizeof(struct skid_rescue_header));
	SKID_AUTO(skid_buf) struct skid_buf section = { 0 };
	for (unsigned feature = 0; feature < SKID_FEATURE_SKID; feature++) {
		if (!encode_feature(header, zstd_level, feature, &section))
			continue;
		skid_buf_add(out, (uint64_t[]){ feature, section.size }, 16);
		add_padded(out, &section);
	}
	struct skid_rescue_header rescue = { SKID_RESCUE_MAGIC, out->size - sizeof(*file) - sizeof(rescue), false };

	struct skid_file_section ids = { out->size, 0 };
	SKID_VEC_EACH(event, &header->events)
		skid_buf_add(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
	uint32_t attr_size = skid_attr_file_size(header);
	*file = (struct skid_file_header){ SKID_FILE_MAGIC, sizeof(*file), attr_size + sizeof(ids),
					   .attrs.offset = out->size };
	SKID_VEC_EACH(event, &header->events) {
		ids = (struct skid_file_section){ ids.offset + ids.size, (*event)->ids.count * sizeof(uint64_t) };
		skid_attr_write(out, &(*event)->attr, attr_size);
		skid_buf_add(out, &ids, sizeof(ids));
	}
	file->attrs.size = out->size - file->attrs.offset;
	file->data.offset = out->size;
	if (out->failed)
		return;
	memcpy(out->data, file, sizeof(*file));
	memcpy(out->data + sizeof(*file), &rescue, sizeof(rescue));
}

void skid_file_postamble(const struct skid_header *header, int zstd_level, struct skid_file_header *file,
			 struct skid_buf *out)
{
	SKID_AUTO(skid_buf) struct skid_buf section = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf sections = { 0 };
	struct skid_file_section table[SKID_FEATURE_LIMIT];
	size_t count = 0;
	for (unsigned feature = 0; feature < SKID_FEATURE_LIMIT; feature++) {
		if (!encode_feature(header, zstd_level, feature, &section))
			continue;
		file->features[feature / 64] |= 1ULL << feature % 64;
		table[count++] = (struct skid_file_section){ sections.size, section.size };
		add_padded(&sections, &section);
	}
	for (size_t i = 0; i < count; i++)
		table[i].offset += file->data.offset + file->data.size + count * sizeof(*table);
	skid_buf_add(out, table, count * sizeof(*table));
	add_padded(out, &sections);
}

static struct skid_error *add_attr_record(const struct skid_header *header, const struct skid_recorded_event *event,
					  struct skid_buf *out)
{
	uint32_t attr_size = skid_attr_file_size(header);
	size_t ids = SKID_MIN(event->ids.count, (LARGEST_BODY - attr_size) / sizeof(uint64_t));
	if (ids < event->ids.count && header->events.count > 1)
		return skid_error_hint(skid_error_new("the pipe form holds at most %zu descriptors an event", ids),
				       "write to a file");
	size_t position = skid_record_begin(out, SKID_RECORD_ATTR, 0);
	skid_attr_write(out, &event->attr, attr_size);
	skid_buf_add(out, event->ids.items, ids * sizeof(uint64_t));
	skid_record_end(out, position);
	return NULL;
}

static void add_name_record(const struct skid_recorded_event *event, struct skid_buf *out)
{
	if (!event->ids.count)
		return;
	size_t position = skid_record_begin(out, SKID_RECORD_EVENT_UPDATE, 0);
	skid_buf_add(out, (uint64_t[]){ EVENT_UPDATE_NAME, event->ids.items[0] }, 16);
	skid_buf_add(out, event->name, strlen(event->name) + 1);
	skid_record_end(out, position);
}

static void add_build_ids(const struct skid_header *header, size_t first, struct skid_buf *out)
{
	for (size_t i = first; i < header->build_ids.count; i++)
		skid_build_id_entry_write(&header->build_ids.items[i], SKID_RECORD_BUILD_ID, out);
}

struct skid_error *skid_pipe_preamble(const struct skid_header *header, int zstd_level, struct skid_buf *out)
{
	skid_buf_add(out, (uint64_t[]){ SKID_FILE_MAGIC, SKID_PIPE_HEADER_SIZE }, SKID_PIPE_HEADER_SIZE);
	SKID_VEC_EACH(event, &header->events)
		SKID_TRY(add_attr_record(header, *event, out));

	/* An empty record for the first number that perf 6.1 does not know ends the list. One too long is left out. */
	SKID_AUTO(skid_buf) struct skid_buf section = { 0 };
	for (unsigned feature = SKID_FEATURE_HOSTNAME; feature <= SKID_FEATURE_PERF_6_1_END; feature++) {
		if (!encode_feature(header, zstd_level, feature, &section) && feature != SKID_FEATURE_PERF_6_1_END)
			continue;
		size_t position = skid_record_begin(out, SKID_RECORD_FEATURE, 0);
		skid_buf_u64(out, feature);
		add_padded(out, &section);
		skid_record_end(out, position);
	}
	if (encode_feature(header, 0, SKID_FEATURE_TRACING_DATA, &section)) {
		size_t position = skid_record_begin(out, SKID_RECORD_TRACING_DATA, 0);
		skid_buf_u32(out, (uint32_t)SKID_ALIGN_UP(section.size, 8));
		skid_record_end(out, position);
		add_padded(out, &section);
	}
	SKID_VEC_EACH(event, &header->events)
		add_name_record(*event, out);
	add_build_ids(header, 0, out);
	return NULL;
}

void skid_pipe_postamble(const struct skid_header *header, size_t first_build_id, struct skid_buf *out)
{
	enum {
		PIECE = 32 << 10
	};
	add_build_ids(header, first_build_id, out);
	SKID_AUTO(skid_buf) struct skid_buf section = { 0 };
	encode_feature(header, 0, SKID_FEATURE_SKID, &section);
	out->failed |= section.failed;
	for (size_t done = 0; done < section.size; done += PIECE) {
		size_t position = skid_record_begin(out, SKID_RECORD_EVENT_TYPE, 0);
		skid_buf_add(out, (uint64_t[]){ SKID_PIECE_MAGIC, 0, section.size - done }, 24);
		skid_buf_add(out, section.data + done, SKID_MIN(section.size - done, PIECE));
		skid_record_end(out, position);
	}
}
